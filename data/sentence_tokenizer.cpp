#include "data/sentence_tokenizer.h"

#include <fmt/ranges.h>
#include <xxhash.h>

#include "data/subwords.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

SentenceTokenizer load_side(const fs::path& stem) {
  const fs::path model = stem.string() + ".spm";
  return {stem.string() + ".vocab", fs::exists(model) ? model : fs::path()};
}

void save_side(const SentenceTokenizer& tokenizer, const fs::path& stem) {
  write_file(stem.string() + ".vocab", tokenizer.vocabulary().text());
  if (tokenizer.subwords() != nullptr) write_file(stem.string() + ".spm", tokenizer.subwords()->bytes());
}

}  // namespace

SentenceTokenizer::SentenceTokenizer(const fs::path& vocabulary, const fs::path& sentencepiece_model) {
  if (!sentencepiece_model.empty())
    subwords_ = std::make_shared<Subwords>(Subwords::read(sentencepiece_model));
  vocabulary_ = std::make_shared<Vocabulary>(vocabulary.empty() ? Vocabulary(subwords_->pieces())
                                                                : Vocabulary::read(vocabulary));
}

SentenceTokenizer::SentenceTokenizer(Vocabulary vocabulary, std::shared_ptr<const Subwords> subwords)
    : vocabulary_(std::make_shared<Vocabulary>(std::move(vocabulary))), subwords_(std::move(subwords)) {}

std::vector<int32_t> SentenceTokenizer::encode(std::string_view line) const {
  std::vector<int32_t> ids;
  const auto add_token = [&](std::string_view token) { ids.push_back(vocabulary_->id_of(token)); };
  const auto add_pieces = [&](std::string_view text) {
    std::ranges::for_each(subwords_->split(text), add_token);
  };
  if (!subwords_) {
    for_each_word(line, add_token);
  } else if (subwords_->splits_word_by_word()) {
    for_each_word(line, add_pieces);
  } else {
    add_pieces(respaced(line));
  }
  return ids;
}

std::string SentenceTokenizer::decode(std::span<const int32_t> ids) const {
  std::vector<std::string_view> tokens;
  for (const int32_t id : ids) {
    if (id > end_id) tokens.emplace_back(vocabulary_->tokens().at(id));
  }
  // A model with pieces for bytes can spell a line feed.
  return subwords_ ? respaced(subwords_->join(tokens)) : fmt::to_string(fmt::join(tokens, " "));
}

std::string SentenceTokenizer::fingerprint() const {
  const std::string facts = vocabulary_->text() + (subwords_ ? subwords_->bytes() : "");
  return fmt::format("{:016x}", XXH3_64bits(facts.data(), facts.size()));
}

PairTokenizer PairTokenizer::learn(const std::vector<TextPair>& sample, int32_t size) {
  std::vector<std::string_view> lines;
  for (const TextPair& pair : sample) lines.insert(lines.end(), {pair.source, pair.target});
  log("Learning subwords from {} pairs", format_count(std::ssize(sample)));
  const auto subwords = std::make_shared<const Subwords>(Subwords::learn(lines, size));
  const SentenceTokenizer both(Vocabulary(subwords->pieces()), subwords);
  return {both, both};
}

PairTokenizer PairTokenizer::load(const fs::path& folder) {
  return {load_side(folder / "source"), load_side(folder / "target")};
}

void PairTokenizer::save(const fs::path& folder) const {
  save_side(source, folder / "source");
  save_side(target, folder / "target");
}

}  // namespace headroom::data
