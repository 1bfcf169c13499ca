#include "data/subwords.h"

#include <fmt/ranges.h>
#include <sentencepiece_trainer.h>

#include <algorithm>
#include <unordered_set>

#include "data/utf8.h"
#include "data/vocabulary.h"
#include "runtime/error.h"

namespace headroom::data {
namespace {

constexpr std::string_view space_mark = "\u2581";

class Lines : public sentencepiece::SentenceIterator {
 public:
  explicit Lines(const std::vector<std::string_view>& lines) : lines_(lines) { load(); }

  [[nodiscard]] bool done() const override { return at_ == lines_.size(); }
  [[nodiscard]] const std::string& value() const override { return value_; }
  [[nodiscard]] sentencepiece::util::Status status() const override { return {}; }
  void Next() override {
    ++at_;
    load();
  }

 private:
  void load() { value_ = at_ < lines_.size() ? respaced(lines_[at_]) : ""; }

  const std::vector<std::string_view>& lines_;
  size_t at_ = 0;
  std::string value_;
};

int32_t alphabet_size(const std::vector<std::string_view>& lines) {
  std::unordered_set<std::string_view> characters;
  for (const std::string_view line : lines)
    for_each_character(line, [&](std::string_view character) { characters.insert(character); });
  return static_cast<int32_t>(characters.size());
}

}  // namespace

Subwords::Subwords(std::string bytes, std::string_view name)
    : bytes_(std::move(bytes)), processor_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  if (bytes_.empty() || !processor_->LoadFromSerializedProto(bytes_).ok()) {
    throw BadInput("{} is not a sentencepiece model; it should be the .model file that training wrote", name);
  }
  const auto spans_words = [](const std::string& piece) { return piece.find(space_mark, 1) != std::string::npos; };
  splits_word_by_word_ = fmt::to_string(fmt::join(split("1 2"), "")) == fmt::format("{0}1{0}2", space_mark) &&
                         std::ranges::none_of(pieces(), spans_words);
}

Subwords Subwords::read(const fs::path& path) { return {read_file(path), path.string()}; }

Subwords Subwords::learn(const std::vector<std::string_view>& lines, int32_t size,
                         const std::map<std::string, std::string>& options) {
  if (lines.empty()) throw BadInput("no line is short enough to learn subwords from; put one sentence on a line");
  constexpr int32_t reserved = 5;  // the special pieces and the space
  std::unordered_map<std::string, std::string> settings{
      {"model_type", "bpe"},
      {"vocab_size", std::to_string(std::max(size, alphabet_size(lines) + reserved))},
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
  Lines iterator(lines);
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(settings, &iterator, &model);
  if (!status.ok()) throw BadInput("sentencepiece cannot learn subwords: {}", status.message());
  return {std::move(model), "what was learnt"};
}

std::vector<std::string> Subwords::split(std::string_view text) const { return processor_->EncodeAsPieces(text); }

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
