#include "tasks/gpt2/language_model.h"

#include "formats/model_config.h"
#include "formats/safetensors.h"
#include "tasks/tuning/peft_export.h"

namespace headroom::tasks {
namespace {

// transformers keeps a block's matrices as [inputs, outputs].
at::Tensor as_stored(const std::string& name, const at::Tensor& value) {
  return name.starts_with("h.") && value.dim() == 2 ? value.t() : value;
}

}  // namespace

models::Gpt2Config read_gpt2_config(const fs::path& folder) {
  return formats::ModelConfig::read(folder / "config.json", "GPT-2", [](const formats::ModelConfig& file) {
    file.expect("model_type", "gpt2");
    file.expect("scale_attn_weights", true);
    file.expect("scale_attn_by_inverse_layer_idx", false);
    file.expect("add_cross_attention", false);
    file.expect("tie_word_embeddings", true);

    models::Gpt2Config config;
    config.vocabulary = file.size("vocab_size", config.vocabulary, 1 << 20);
    config.positions = file.size("n_positions", config.positions, max_positions);
    config.width = file.size("n_embd", config.width, max_width);
    config.layers = file.size("n_layer", config.layers, max_layers);
    config.heads = file.size("n_head", config.heads, max_heads);
    config.hidden = file.size("n_inner", 4 * config.width, max_hidden);
    config.epsilon = file.json.value("layer_norm_epsilon", config.epsilon);
    config.activation = file.activation("activation_function", config.activation);
    return config;
  });
}

LanguageModel::LanguageModel(const models::Gpt2Config& config, data::ByteBpe bpe)
    : tokenizer(std::move(bpe)), network(parameters, config) {
  if (tokenizer.size() > config.vocabulary) {
    throw BadInput(
        "the tokenizer has {} tokens but the model only {}; in transformers, call resize_token_embeddings "
        "and save it again",
        tokenizer.size(), config.vocabulary);
  }
}

void LanguageModel::load_weights(const fs::path& folder) {
  const auto files = formats::TensorFiles::of_model(folder);
  const std::string prefix = files.contains("wpe.weight") ? "" : "transformer.";
  files.refuse_extra_layer(fmt::format("{}h.{}.ln_1.weight", prefix, network.config().layers));
  for (const auto& [name, value] : parameters.values()) {
    // Of two tied tensors, some tools keep the other.
    const bool renamed = name == "wte.weight" && !files.contains(prefix + name);
    files.read(renamed && files.contains("lm_head.weight") ? "lm_head.weight" : prefix + name,
               as_stored(name, value));
  }
  parameters.refresh_copies();
}

void LanguageModel::save(const fs::path& folder) const {
  const models::Gpt2Config& config = network.config();
  const int32_t end = tokenizer.end_of_text();
  const nlohmann::json json{{"model_type", "gpt2"},
                            {"architectures", {"GPT2LMHeadModel"}},
                            {"vocab_size", config.vocabulary},
                            {"n_positions", config.positions},
                            {"n_ctx", config.positions},
                            {"n_embd", config.width},
                            {"n_layer", config.layers},
                            {"n_head", config.heads},
                            {"n_inner", config.hidden},
                            {"activation_function", formats::activation_name(config.activation)},
                            {"layer_norm_epsilon", config.epsilon},
                            {"bos_token_id", end},
                            {"eos_token_id", end}};
  write_json(folder / "config.json", json);
  tokenizer.save(folder);

  std::map<std::string, at::Tensor> tensors;
  for (const auto& [name, value] : parameters.values())
    tensors["transformer." + name] = as_stored(name, value);
  formats::write_tensors(folder / "model.safetensors", tensors, parameters.merger());
}

void LanguageModel::save_adapters(const fs::path& folder, const std::string& base) const {
  const auto modules = [](const std::string& name) {
    return std::vector{"transformer." + name.substr(0, name.rfind('.'))};
  };
  export_adapters(folder, parameters,
                  {.base = base, .modules = modules, .transposed = true, .task_type = "CAUSAL_LM"});
}

decode::Decoder LanguageModel::decoder(const ops::Context& context) const {
  return {tokenizer, network.make_cache(),
          [this, &context](std::span<const int32_t> ids, nn::KvCache& cache) {
            return network.next_logits(context, ids, cache);
          }};
}

}  // namespace headroom::tasks
