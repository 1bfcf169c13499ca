#pragma once

#include "data/sentence_tokenizer.h"
#include "models/seq2seq.h"

namespace headroom::tasks {

// What a model's config.json says.
struct TranslationConfig {
  models::Seq2SeqConfig network;
  bool source_end = true;        // a source ends with </s>
  int64_t longest_source = 250;  // tokens; a longer line is translated in parts
};

TranslationConfig read_translation_config(const fs::path& folder);

// An encoder-decoder with its tokenizers, to and from a folder.
class TranslationModel {
 public:
  // The vocabularies' sizes are the tokenizer's, whatever `settings` says.
  TranslationModel(const TranslationConfig& settings, data::PairTokenizer pair_tokenizer);

  // Into parameters that have been allocated.
  void load_weights(const fs::path& folder);
  void save(const fs::path& folder, bool with_ctranslate2) const;

  data::PairTokenizer tokenizer;
  TranslationConfig config;
  ops::Parameters parameters;
  models::Seq2Seq network;
};

// Gathers sentences into a batch, on the CPU.
class SentencePacker {
 public:
  void add(std::span<const int32_t> ids, bool with_start, bool with_end, uint64_t key = 0);
  [[nodiscard]] models::Sentences packed() const {
    return {ops::int_tensor(ids_), ops::Packing::of(sequences_)};
  }

 private:
  std::vector<int32_t> ids_;
  std::vector<ops::Packing::Sequence> sequences_;
};

}  // namespace headroom::tasks
