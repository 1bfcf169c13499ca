#include "data/subwords.h"

#include <fmt/ranges.h>
#include <sentencepiece_trainer.h>

#include <algorithm>

#include "data/utf8.h"
#include "data/vocabulary.h"
#include "data/word_counts.h"
#include "runtime/error.h"

namespace headroom::data {
namespace {

constexpr std::string_view space_mark = "\u2581";

// sentencepiece's time grows with the characters of the different words, times the pieces learnt.
constexpr int64_t max_studied_characters = 800'000;

class Lines : public sentencepiece::SentenceIterator {
 public:
  explicit Lines(std::vector<std::string> lines) : lines_(std::move(lines)) {}

  [[nodiscard]] bool done() const override { return at_ == lines_.size(); }
  [[nodiscard]] const std::string& value() const override { return lines_[at_]; }
  [[nodiscard]] sentencepiece::util::Status status() const override { return {}; }
  void Next() override { ++at_; }

 private:
  std::vector<std::string> lines_;
  size_t at_ = 0;
};

struct Digest {
  std::vector<std::string> rows;  // WORD<tab>COUNT: the commonest words, and each character that they lack
  int32_t alphabet = 0;
};

Digest digest(const std::vector<std::string_view>& lines) {
  WordCounts counts;
  for (const std::string_view line : lines) counts.add_line(line);
  Digest result;
  SpellingIndex seen;
  int64_t characters = 0;
  for (const auto& [word, count] : std::move(counts).ranked()) {
    const bool studied = characters < max_studied_characters;
    if (studied) result.rows.push_back(fmt::format("{}\t{}", word, count));
    for_each_character(word, [&](std::string_view character) {
      ++characters;
      if (seen.find(character) >= 0) return;
      seen.set(character, result.alphabet++);
      if (!studied) result.rows.push_back(fmt::format("{}\t1", character));
    });
  }
  return result;
}

}  // namespace

Subwords::Subwords(std::string bytes, std::string_view name)
    : bytes_(std::move(bytes)), processor_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  if (bytes_.empty() || !processor_->LoadFromSerializedProto(bytes_).ok()) {
    throw BadInput("{} is not a sentencepiece model; it should be the .model file that training wrote", name);
  }
  const auto spans_words = [](const std::string& piece) {
    return piece.find(space_mark, 1) != std::string::npos;
  };
  splits_word_by_word_ = fmt::to_string(fmt::join(split("1 2"), "")) == fmt::format("{0}1{0}2", space_mark) &&
                         std::ranges::none_of(pieces(), spans_words);
}

Subwords Subwords::read(const fs::path& path) { return {read_file(path), path.string()}; }

Subwords Subwords::learn(const std::vector<std::string_view>& lines, int32_t size,
                         const std::map<std::string, std::string>& options) {
  if (lines.empty())
    throw BadInput("no line is short enough to learn subwords from; put one sentence on a line");
  Digest text = digest(lines);
  constexpr int32_t reserved = 5;  // the special pieces and the space
  std::unordered_map<std::string, std::string> settings{
      {"model_type", "bpe"},
      {"vocab_size", std::to_string(std::max(size, text.alphabet + reserved))},
      {"hard_vocab_limit", "false"},
      {"character_coverage", "1"},
      {"normalization_rule_name", "identity"},  // NFKC would turn Chinese punctuation into ASCII
      {"pad_id", std::to_string(blank_id)},
      {"pad_piece", "<blank>"},
      {"bos_id", std::to_string(start_id)},
      {"eos_id", std::to_string(end_id)},
      {"unk_id", "3"},
      {"num_threads", "1"},  // BPE has no use for more, and the number is written into the model
      {"minloglevel", "2"}};
  for (const auto& [name, value] : options) settings[name] = value;
  if (options.empty()) {
    settings["input_format"] = "tsv";
  } else {  // other kinds of model need whole lines
    text.rows.resize(lines.size());
    std::ranges::transform(lines, text.rows.begin(), respaced);
  }
  Lines iterator(std::move(text.rows));
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(settings, &iterator, &model);
  if (!status.ok()) throw BadInput("sentencepiece cannot learn subwords: {}", status.message());
  return {std::move(model), "what was learnt"};
}

std::vector<std::string> Subwords::split(std::string_view text) const {
  return processor_->EncodeAsPieces(text);
}

std::string Subwords::join(const std::vector<std::string_view>& pieces) const {
  return processor_->DecodePieces(pieces);
}

std::vector<std::string> Subwords::pieces() const {
  std::vector<std::string> pieces;
  for (int id = 0; id < processor_->GetPieceSize(); ++id) {
    if (!processor_->IsControl(id) && !processor_->IsUnknown(id)) pieces.push_back(processor_->IdToPiece(id));
  }
  return pieces;
}

}  // namespace headroom::data
