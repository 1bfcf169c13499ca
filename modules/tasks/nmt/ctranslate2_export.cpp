#include "tasks/nmt/ctranslate2_export.h"

#include <ATen/ops/scalar_tensor.h>

#include "formats/ctranslate2.h"

namespace headroom::tasks {
namespace {

using Names = std::map<std::string, std::string>;

// From our names of norms and linear layers to CTranslate2's.
Names layer_names(const models::Seq2SeqConfig& config) {
  const Names of_both{{"ln_1", "self_attention/layer_norm"},
                      {"attn.c_attn", "self_attention/linear_0"},
                      {"attn.c_proj", "self_attention/linear_1"},
                      {"ln_cross", "attention/layer_norm"},
                      {"cross.q_attn", "attention/linear_0"},
                      {"cross.c_attn", "attention/linear_1"},
                      {"cross.c_proj", "attention/linear_2"},
                      {"ln_2", "ffn/layer_norm"},
                      {"mlp.c_fc", "ffn/linear_0"},
                      {"mlp.c_proj", "ffn/linear_1"}};
  Names names{{"source_embedding", "encoder/embeddings_0"},
              {"target_embedding", "decoder/embeddings"},
              {"embedding", "decoder/embeddings"},
              {"output", "decoder/projection"}};
  for (const std::string stack : {"encoder", "decoder"}) {
    names[stack + ".ln_f"] = stack + "/layer_norm";
    for (int64_t i = 0; i < std::max(config.encoder_layers, config.decoder_layers); ++i) {
      for (const auto& [ours, theirs] : of_both)
        names[fmt::format("{}.{}.{}", stack, i, ours)] = fmt::format("{}/layer_{}/{}", stack, i, theirs);
    }
  }
  return names;
}

void write_vocabulary(const fs::path& folder, const std::string& side,
                      const data::SentenceTokenizer& tokenizer) {
  write_file(folder / (side + "_vocabulary.json"), Json(tokenizer.vocabulary().tokens()).dump());
}

}  // namespace

// CTranslate2's defaults are this model's: norms before the branches, ReLU, scaled embeddings and sinusoids.
Json export_ctranslate2(const fs::path& folder, const models::Seq2SeqConfig& config,
                        const ops::Parameters& parameters, const data::PairTokenizer& tokenizer) {
  formats::CTranslate2Model model{.architecture = "TransformerSpec", .revision = 7};
  model.variables["encoder/num_heads"] = model.variables["decoder/num_heads"] =
      at::scalar_tensor(config.heads, at::kShort);
  const Names names = layer_names(config);
  for (const auto& [name, value] : parameters.values()) {
    const size_t dot = name.rfind('.');
    const std::string& layer = names.at(name.substr(0, dot));
    std::string part = name.substr(dot + 1);
    if (layer.ends_with("layer_norm")) part = part == "weight" ? "gamma" : "beta";
    model.variables[layer + "/" + part] = value;
  }
  if (config.shared_embeddings) {
    for (const char* alias : {"encoder/embeddings_0/weight", "decoder/projection/weight"})
      model.aliases[alias] = "decoder/embeddings/weight";
  }
  formats::write_ctranslate2(folder / "model.bin", model, parameters.merger());
  write_vocabulary(folder, "source", tokenizer.source);
  write_vocabulary(folder, "target", tokenizer.target);

  const std::vector<std::string>& tokens = tokenizer.target.vocabulary().tokens();
  return {{"unk_token", tokens.back()},        {"bos_token", tokens[data::start_id]},
          {"eos_token", tokens[data::end_id]}, {"decoder_start_token", tokens[data::start_id]},
          {"add_source_bos", false},           {"layer_norm_epsilon", config.epsilon}};
}

}  // namespace headroom::tasks
