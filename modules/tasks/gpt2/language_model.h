#pragma once

#include "data/byte_bpe.h"
#include "decode/generate.h"
#include "models/gpt2.h"
#include "tasks/limits.h"

namespace headroom::tasks {

models::Gpt2Config read_gpt2_config(const fs::path& folder);

// A GPT-2 with its tokenizer, to and from the folder that transformers reads.
class LanguageModel {
 public:
  LanguageModel(const models::Gpt2Config& config, data::ByteBpe bpe);

  // Into parameters that have been allocated.
  void load_weights(const fs::path& folder);
  // With the adapters merged in.
  void save(const fs::path& folder) const;
  void save_adapters(const fs::path& folder, const std::string& base) const;
  // It refers to this model and to `context`.
  [[nodiscard]] decode::Decoder decoder(const ops::Context& context) const;

  data::ByteBpe tokenizer;
  ops::Parameters parameters;
  models::Gpt2 network;
};

}  // namespace headroom::tasks
