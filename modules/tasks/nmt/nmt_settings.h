#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decode/search_settings.h"
#include "tasks/tuning/tuning.h"
#include "train/train_settings.h"

namespace headroom::tasks {

// What nmt-train takes. Whatever is optional or empty is chosen to suit the corpus.
struct NmtSettings {
  std::vector<std::string> src, tgt, weights, valid_src, valid_tgt;
  std::string encoding = "utf-8";
  std::string src_vocab, tgt_vocab, src_spm, tgt_spm;
  std::optional<int64_t> vocab_size, valid_pairs;
  int64_t max_src_length = 250, max_tgt_length = 250;  // tokens, without the end token
  bool source_end = true;

  std::string model;  // a preset, a run or a model's folder
  std::optional<int64_t> layers, encoder_layers, decoder_layers, width, heads, ffn;
  std::string embeddings = "auto";
  std::optional<double> attention_dropout, ffn_dropout;
  double label_smoothing = 0.1;
  std::string batch_unit = "tokens";
  TuningSettings tuning;

  decode::SearchSettings search{.beam = 1};  // of validation
  std::string best_by = "bleu";
  std::string bleu_tokenize = "13a";
  train::TrainSettings train{.schedule = "noam-decay",
                             .weight_decay = 0,
                             .beta2 = 0.98,
                             .dropout = 0.3,
                             .patience = 10,
                             .eval_interval = 1800,
                             .average = 5};
};

void declare(settings::Options& options, NmtSettings& s);

// The options that nmt-train and nmt-translate share.
void declare(settings::Options& options, decode::SearchSettings& search);
void declare_bleu_tokenize(settings::Options& options, std::string& name);

}  // namespace headroom::tasks
