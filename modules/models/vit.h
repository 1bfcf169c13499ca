#pragma once

#include <vector>

#include "nn/block.h"

namespace headroom::models {

// The defaults are ViT-B/16's.
struct VitConfig {
  int64_t width = 768;
  int64_t layers = 12;
  int64_t heads = 12;
  int64_t hidden = 3072;
  int64_t patch = 16;
  int64_t image_size = 224;
  int64_t classes = 1000;
  ops::Activation activation = ops::Activation::gelu_erf;
  double epsilon = 1e-12;
  double dropout = 0;
  int64_t frozen = 0;  // how many blocks, from the first, learn nothing; the embeddings go with them

  [[nodiscard]] int64_t grid() const { return image_size / patch; }
  [[nodiscard]] int64_t tokens() const { return 1 + grid() * grid(); }
  [[nodiscard]] int64_t patch_values() const { return 3 * patch * patch; }
};

struct VitInput {
  nn::Tensor patches;  // [tokens, patch values]: rows of RGB pixels, normalised; zeros for a class token
  const nn::Packing& packing;
  const nn::Packing& class_tokens;  // the same images, a row each
  nn::Tensor branch_scales;         // [2 layers, images], for stochastic depth; may be undefined
};

// Dosovitskiy et al. 2020.
class Vit {
 public:
  Vit(ops::Parameters& parameters, const VitConfig& config);

  // Summed over the images. `targets` is [images, classes].
  [[nodiscard]] nn::Tensor loss(const nn::Context& context, const VitInput& input,
                                const nn::Tensor& targets) const;
  [[nodiscard]] nn::Tensor logits(const nn::Context& context, const VitInput& input) const;

  // How many blocks lie between a parameter and the head, itself included; the embeddings count as one more.
  [[nodiscard]] int64_t depth_below_head(const std::string& parameter) const;
  [[nodiscard]] const VitConfig& config() const { return config_; }
  // What a training pass keeps of a token for the backward pass, and what it needs beside that while it runs.
  [[nodiscard]] int64_t kept_per_token(int64_t element_size, nn::Recompute recompute) const;
  [[nodiscard]] int64_t working_per_token(int64_t element_size) const;

 private:
  [[nodiscard]] nn::Stream embed(const nn::Context& context, const VitInput& input) const;
  [[nodiscard]] nn::Tensor features(const nn::Context& context, const VitInput& input) const;

  VitConfig config_;
  const ops::Parameter& projection_;
  const ops::Parameter& kinds_;  // the class token, then the projection's bias
  const ops::Parameter& positions_;
  std::vector<nn::Block> blocks_;
  nn::LayerNorm final_norm_;
  nn::Head head_;
};

}  // namespace headroom::models
