#include "tasks/nlu/answer.h"

#include <algorithm>
#include <cmath>

#include "data/utf8.h"

namespace headroom::tasks {
namespace {

using Ranking = std::vector<std::pair<std::string_view, double>>;

double rounded(double confidence) { return std::round(confidence * 1e6) / 1e6; }

// faq/hours is an answer of the retrieval intent faq.
std::string_view base_of(std::string_view intent) { return intent.substr(0, intent.find('/', 1)); }

Ranking rank(const Reading& reading, const Labels& labels) {
  std::map<std::string_view, double> sums;
  for (size_t i = 0; i < reading.confidences.size(); ++i)
    sums[base_of(labels.intents[i])] += reading.confidences[i];
  Ranking ranking(sums.begin(), sums.end());
  std::ranges::stable_sort(ranking, std::greater(), &Ranking::value_type::second);
  return ranking;
}

void add_intents(Json& answer, Ranking ranking, const AnswerSettings& s) {
  const bool unsure = !ranking.empty() && ranking[0].second < s.fallback_threshold;
  const bool torn = ranking.size() > 1 && ranking[0].second - ranking[1].second < s.ambiguity_threshold;
  if (s.ranking_length > 0 && std::ssize(ranking) > s.ranking_length) ranking.resize(s.ranking_length);
  if (unsure || torn) ranking.emplace(ranking.begin(), "nlu_fallback", s.fallback_threshold);
  Json& list = answer["intent_ranking"] = Json::array();
  for (const auto& [name, confidence] : ranking)
    list.push_back({{"name", name}, {"confidence", rounded(confidence)}});
  if (!ranking.empty()) answer["intent"] = Json(list[0]);
}

// For each retrieval intent, its likeliest answer.
void add_responses(Json& answer, const Reading& reading, const Labels& labels) {
  std::map<std::string_view, std::vector<size_t>> answers;
  for (size_t i = 0; i < reading.confidences.size(); ++i) {
    if (base_of(labels.intents[i]) != labels.intents[i]) answers[base_of(labels.intents[i])].push_back(i);
  }
  for (const auto& [base, members] : answers) {
    const size_t best = std::ranges::max(members, {}, [&](size_t i) { return reading.confidences[i]; });
    double total = 1e-30;
    for (const size_t i : members) total += reading.confidences[i];
    Json& selector = answer["response_selector"];
    selector["all_retrieval_intents"].push_back(base);
    selector[std::string(base)]["response"] = {{"intent_response_key", labels.intents[best]},
                                               {"utter_action", "utter_" + labels.intents[best]},
                                               {"confidence", rounded(reading.confidences[best] / total)}};
  }
}

std::vector<data::Span> tokens_in_characters(const data::Utterance& utterance) {
  size_t byte = 0, characters = 0;
  const auto reach = [&](size_t end) {
    for (; byte < end; ++byte) characters += data::is_continuation_byte(utterance.text[byte]) ? 0 : 1;
    return characters;
  };
  std::vector<data::Span> tokens;
  tokens.reserve(utterance.tokens.size());
  for (const data::Span token : utterance.tokens) tokens.push_back({reach(token.begin), reach(token.end)});
  return tokens;
}

}  // namespace

Json answer_of(const data::Utterance& utterance, const Reading& reading, const NluConfig& config) {
  Json answer{{"text", utterance.text},
              {"intent", {{"name", nullptr}, {"confidence", 0.0}}},
              {"entities", Json::array()},
              {"text_tokens", Json::array()}};
  const std::vector<data::Span> tokens = tokens_in_characters(utterance);
  for (const data::Span token : tokens) answer["text_tokens"].push_back({token.begin, token.end});
  for (const FoundEntity& found : reading.entities) {
    const std::string_view words = utterance.bytes_of(found.tokens).of(utterance.text);
    Json entity{{"entity", found.kind.type},
                {"start", tokens[found.tokens.begin].begin},
                {"end", tokens[found.tokens.end - 1].end},
                {"value", words},
                {"confidence_entity", rounded(found.confidence)}};
    for (size_t i = 0; i < attributes.size(); ++i) {
      if ((found.kind.*attributes[i].member).empty()) continue;
      entity[attributes[i].name] = found.kind.*attributes[i].member;
      entity[std::string("confidence_") + attributes[i].name] = rounded(found.attribute_confidences[i]);
    }
    entity["extractor"] = "DIETClassifier";
    if (const auto synonym = config.synonyms.find(data::folded(words)); synonym != config.synonyms.end()) {
      entity["value"] = synonym->second;
      entity["processors"] = {"EntitySynonymMapper"};
    }
    answer["entities"].push_back(entity);
  }
  add_intents(answer, rank(reading, config.labels), config.answer);
  add_responses(answer, reading, config.labels);
  return answer;
}

std::string with_marks(const data::Utterance& utterance, std::span<const data::Entity> entities) {
  std::string text;
  size_t copied = 0;
  for (const auto& [tokens, kind] : entities) {
    const data::Span bytes = utterance.bytes_of(tokens);
    Json fields{{"entity", kind.type}};
    for (const auto& [name, member] : attributes) {
      if (!(kind.*member).empty()) fields[name] = kind.*member;
    }
    text += fmt::format("{}[{}]{}", data::Span{copied, bytes.begin}.of(utterance.text),
                        bytes.of(utterance.text), fields.size() == 1 ? "(" + kind.type + ")" : fields.dump());
    copied = bytes.end;
  }
  return text + utterance.text.substr(copied);
}

}  // namespace headroom::tasks
