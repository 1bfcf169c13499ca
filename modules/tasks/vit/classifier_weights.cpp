#include "tasks/vit/classifier_weights.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/upsample_bicubic2d.h>

#include "formats/safetensors.h"
#include "runtime/error.h"
#include "tasks/tuning/peft_export.h"

namespace headroom::tasks {
namespace {

using at::Tensor;
using Named = std::map<std::string, Tensor>;

constexpr const char* stored_positions = "embeddings.position_embeddings";

// Views of all but the head, by ViTModel's names.
Named backbone_as_stored(const Classifier& model) {
  const models::VitConfig& config = model.network.config();
  const Named own = model.parameters.values();
  Named stored{{"embeddings.cls_token", own.at("embed.kinds")[0].view({1, 1, -1})},
               {"embeddings.patch_embeddings.projection.bias", own.at("embed.kinds")[1]},
               {"embeddings.patch_embeddings.projection.weight",
                own.at("embed.projection").view({-1, config.patch, config.patch, 3}).permute({0, 3, 1, 2})},
               {stored_positions, own.at("embed.positions").unsqueeze(0)}};
  for (const char* part : {"weight", "bias"}) {
    stored[fmt::format("layernorm.{}", part)] = own.at(fmt::format("ln_f.{}", part));
    for (int64_t i = 0; i < config.layers; ++i) {
      const auto ours = [&](const char* name) { return own.at(fmt::format("h.{}.{}.{}", i, name, part)); };
      const ops::Tensors qkv = ours("attn.c_attn").chunk(3);
      const Named block{{"layernorm_before", ours("ln_1")},
                        {"attention.attention.query", qkv[0]},
                        {"attention.attention.key", qkv[1]},
                        {"attention.attention.value", qkv[2]},
                        {"attention.output.dense", ours("attn.c_proj")},
                        {"layernorm_after", ours("ln_2")},
                        {"intermediate.dense", ours("mlp.c_fc")},
                        {"output.dense", ours("mlp.c_proj")}};
      for (const auto& [name, tensor] : block)
        stored[fmt::format("encoder.layer.{}.{}.{}", i, name, part)] = tensor;
    }
  }
  return stored;
}

// [1, tokens, width], from one grid of patches to another.
Tensor regrid(const Tensor& positions, int64_t from, int64_t to) {
  const Tensor planes = positions.slice(1, 1).unflatten(1, {from, from}).permute({0, 3, 1, 2});
  const Tensor resized = at::upsample_bicubic2d(planes, {to, to}, /*align_corners=*/false);
  return at::cat({positions.slice(1, 0, 1), resized.flatten(2).transpose(1, 2)}, 1);
}

bool load_head(const Classifier& model, const formats::TensorFiles& files,
               const std::vector<std::string>& known) {
  std::vector<int32_t> rows(known.size());
  std::iota(rows.begin(), rows.end(), 0);
  if (known != model.config.labels) {  // or else two classes of one name, as ImageNet has, would become one
    std::map<std::string, int32_t> row_of;
    for (const int32_t row : std::exchange(rows, {})) row_of.emplace(known[row], row);
    for (const std::string& label : model.config.labels) {
      if (row_of.contains(label)) rows.push_back(row_of[label]);
    }
  }
  const bool keeps = files.contains("classifier.weight") && rows.size() == model.config.labels.size();
  for (const std::string part : {"weight", "bias"}) {
    const Tensor value = model.parameters.values().at("head." + part).zero_();
    if (!keeps) continue;
    std::vector<int64_t> shape = value.sizes().vec();
    shape[0] = std::ssize(known);
    const Tensor stored = value.new_empty(shape, value.options().device(at::kCPU));
    files.read("classifier." + part, stored);
    value.copy_(stored.index_select(0, ops::int_tensor(rows)));
  }
  return keeps;
}

// Waves along each axis of the grid, so that neighbours start out alike: [patches, 4 count].
Tensor waves(int64_t grid, int64_t count) {
  const Tensor patch = at::arange(grid * grid, at::kFloat).unsqueeze(1);
  const Tensor frequencies = at::arange(1, count + 1, at::kFloat).mul_(2.0 / static_cast<double>(count));
  const Tensor angles =
      at::cat({patch.remainder(grid).mul(frequencies), patch.floor_divide(grid).mul(frequencies)}, 1);
  return at::cat({angles.sin(), angles.cos()}, 1);
}

}  // namespace

bool load_weights(Classifier& model, const fs::path& folder) {
  const ClassifierConfig source = ClassifierConfig::read(folder);
  const models::VitConfig& config = model.network.config();
  const auto files = formats::TensorFiles::of_model(folder);
  const std::string prefix = files.contains(stored_positions) ? "" : "vit.";
  files.refuse_extra_layer(fmt::format("{}encoder.layer.{}.output.dense.weight", prefix, config.layers));

  for (const auto& [name, destination] : backbone_as_stored(model)) {
    if (name != stored_positions || source.network.grid() == config.grid()) {
      files.read(prefix + name, destination);
      continue;
    }
    const Tensor stored = destination.new_empty({1, source.network.tokens(), config.width});
    files.read(prefix + name, stored);
    destination.copy_(regrid(stored, source.network.grid(), config.grid()));
  }
  const bool kept_head = load_head(model, files, source.labels);
  model.parameters.refresh_copies();
  return kept_head;
}

// After Trockman and Kolter 2023: with keys like the queries, a patch attends to its neighbours, and with an
// output that undoes the values, it learns how it differs from them.
void initialise_weights(Classifier& model, uint64_t seed) {
  const models::VitConfig& config = model.network.config();
  model.parameters.initialise(seed);
  const Named own = model.parameters.values();
  const Tensor positions = waves(config.grid(), config.width / 4);
  own.at("embed.positions").slice(0, 1).slice(1, 0, positions.size(1)).copy_(positions);
  for (int64_t i = 0; i < config.layers; ++i) {
    const ops::Tensors qkv = own.at(fmt::format("h.{}.attn.c_attn.weight", i)).chunk(3);
    const double to_unit_gain = 1 / (0.02 * std::sqrt(config.width));
    qkv[1].copy_(qkv[0].mul_(0.8 * to_unit_gain));
    own.at(fmt::format("h.{}.attn.c_proj.weight", i)).copy_(qkv[2].mul_(0.6 * to_unit_gain).t().neg());
  }
  model.parameters.refresh_copies();
}

void save(const Classifier& model, const fs::path& folder) {
  model.config.write(folder);
  const Named own = model.parameters.values();
  Named tensors{{"classifier.weight", own.at("head.weight")}, {"classifier.bias", own.at("head.bias")}};
  for (const auto& [name, tensor] : backbone_as_stored(model)) tensors["vit." + name] = tensor;
  formats::write_tensors(folder / "model.safetensors", tensors, model.parameters.merger());
}

// PEFT goes by the modules' names in transformers 5, which are not those in the model's file.
void save_adapters(const Classifier& model, const fs::path& folder, const std::string& base) {
  static const std::map<std::string, std::vector<std::string>> theirs{
      {"attn.c_attn.weight", {"attention.q_proj", "attention.k_proj", "attention.v_proj"}},
      {"attn.c_proj.weight", {"attention.o_proj"}},
      {"mlp.c_fc.weight", {"mlp.fc1"}},
      {"mlp.c_proj.weight", {"mlp.fc2"}}};
  const auto modules = [](const std::string& name) {
    const size_t start = name.find('.', 2) + 1;  // after h.N.
    std::vector<std::string> names = theirs.at(name.substr(start));
    for (std::string& module : names) module = "vit.layers" + name.substr(1, start - 1) + module;
    return names;
  };
  const Named own = model.parameters.values();
  const Named head{{"classifier.weight", own.at("head.weight")}, {"classifier.bias", own.at("head.bias")}};
  export_adapters(folder, model.parameters, {.base = base, .modules = modules, .whole = head});
}

bool has_head(const fs::path& folder) {
  return formats::TensorFiles::of_model(folder).contains("classifier.weight");
}

}  // namespace headroom::tasks
