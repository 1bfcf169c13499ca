#include "tasks/nlu/nlu_scores.h"

#include <algorithm>

#include "runtime/log.h"
#include "tasks/nlu/answer.h"
#include "tasks/scores/class_scores.h"

namespace headroom::tasks {
namespace {

// An F1 score is twice the right ones over the labelled and the found together.
enum Count : uint8_t { utterances, right_intents, tokens, right_tokens, spans, right_spans, count_kinds };

const std::string no_entity = "(none)";

std::vector<data::Entity> entities_of(const Reading& reading) {
  return {reading.entities.begin(), reading.entities.end()};
}

// Calls use(the labelled type, the found type) for each token.
template <class Use>
void compare_tokens(const data::Utterance& example, const Reading& reading, const Use& use) {
  const auto types = [&](const auto& entities) {
    std::vector<const std::string*> names(example.tokens.size(), &no_entity);
    for (const data::Entity& entity : entities)
      std::fill_n(&names[entity.tokens.begin], entity.tokens.size(), &entity.kind.type);
    return names;
  };
  const auto labelled = types(example.entities), found = types(reading.entities);
  for (size_t i = 0; i < labelled.size(); ++i) use(*labelled[i], *found[i]);
}

std::vector<std::string> merged(std::set<std::string> names, const std::vector<std::string>& some,
                                const std::vector<std::string>& more) {
  names.insert(some.begin(), some.end());
  names.insert(more.begin(), more.end());
  return {names.begin(), names.end()};
}

}  // namespace

NluCounts::NluCounts() : numbers(count_kinds) {}

void NluCounts::add(const data::Utterance& example, const Reading& reading, const Labels& labels) {
  ++numbers[utterances];
  if (labels.intents[reading.intent] == example.intent) ++numbers[right_intents];
  compare_tokens(example, reading, [&](const std::string& labelled, const std::string& found) {
    numbers[tokens] += (labelled != no_entity ? 1 : 0) + (found != no_entity ? 1 : 0);
    if (labelled != no_entity && labelled == found) ++numbers[right_tokens];
  });
  numbers[spans] += static_cast<double>(example.entities.size() + reading.entities.size());
  for (const data::Entity& found : reading.entities) {
    if (std::ranges::binary_search(example.entities, found)) ++numbers[right_spans];
  }
}

std::map<std::string, double> NluCounts::scores() const {
  const double accuracy = numbers[right_intents] / numbers[utterances];
  if (numbers[tokens] == 0) return {{"accuracy", accuracy}, {"score", accuracy}};
  const double entity_f1 = 2 * numbers[right_tokens] / numbers[tokens];
  return {{"accuracy", accuracy},
          {"entity_f1", entity_f1},
          {"span_f1", 2 * numbers[right_spans] / numbers[spans]},
          {"score", (accuracy + entity_f1) / 2}};
}

NluReport::NluReport(std::span<const data::Utterance> examples, std::span<const Reading> readings,
                     const Labels& labels) {
  const Labels met = Labels::of(examples);
  const std::vector<std::string> intents = merged({}, labels.intents, met.intents);
  const std::vector<std::string> types = merged({no_entity}, labels.types, met.types);
  ClassReport by_intent(intents, "texts"), by_type(types, "tokens");
  NluCounts counts;
  Json errors = Json::array();
  for (size_t i = 0; i < examples.size(); ++i) {
    const data::Utterance& example = examples[i];
    const Reading& reading = readings[i];
    const std::string& guess = labels.intents[reading.intent];
    counts.add(example, reading, labels);
    by_intent.add(index_in(intents, example.intent), index_in(intents, guess));
    compare_tokens(example, reading, [&](const std::string& labelled, const std::string& found) {
      by_type.add(index_in(types, labelled), index_in(types, found));
    });
    if (guess == example.intent && entities_of(reading) == example.entities) continue;
    errors.push_back({{"place", example.origin},
                      {"intent", example.intent},
                      {"text", with_marks(example, example.entities)},
                      {"guessed_intent", guess},
                      {"guessed_text", with_marks(example, entities_of(reading))},
                      {"confidence", reading.confidences[reading.intent]}});
  }

  json = counts.scores();
  json["intents"] = by_intent.json()["classes"];
  json["entities"] = by_type.json()["classes"];
  json["errors"] = errors;
  text = by_intent.table("Intents");
  if (json.contains("entity_f1")) {
    text += by_type.table(
        fmt::format("Entities: F1 {:.4f} by token, {:.4f} by span\nTokens, with those of no entity",
                    json["entity_f1"].get<double>(), json["span_f1"].get<double>()));
  }
  text += fmt::format("{} of {} examples have an error", format_count(std::ssize(errors)),
                      format_count(std::ssize(examples)));
}

}  // namespace headroom::tasks
