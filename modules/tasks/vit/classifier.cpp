#include "tasks/vit/classifier.h"

#include <ATen/ops/empty.h>

#include "data/in_parallel.h"
#include "runtime/error.h"
#include "tasks/limits.h"

namespace headroom::tasks {
namespace {

models::VitConfig checked(const models::VitConfig& config) {
  if (config.classes < 1 || config.classes > max_classes)
    throw BadInput("the model has {} classes, outside 1 to {}", config.classes, max_classes);
  if (config.tokens() > max_positions) {
    throw BadInput("an image would be {} patches, and the limit is {}; give a smaller --image-size",
                   config.tokens() - 1, max_positions - 1);
  }
  return config;
}

// A row of zeros for the class token, then a row a patch.
void cut_into_patches(const data::Image& image, const models::VitConfig& config, uint8_t* out) {
  const int patch = static_cast<int>(config.patch), side = static_cast<int>(config.grid()) * patch;
  out = std::fill_n(out, config.patch_values(), 0);
  for (int top = 0; top < side; top += patch) {
    for (int left = 0; left < side; left += patch) {
      for (int y = top; y < top + patch; ++y) out = std::copy_n(image.at(left, y), 3 * patch, out);
    }
  }
}

}  // namespace

Classifier::Classifier(ClassifierConfig settings, const Machine& machine)
    : config(std::move(settings)), network(parameters, checked(config.network)), machine_(machine) {
  const at::Tensor both = at::empty({2, config.network.tokens(), config.network.patch_values() / 3, 3});
  for (int channel = 0; channel < 3; ++channel) {
    both[0].select(2, channel).fill_(config.mean[channel]);
    both[1].select(2, channel).fill_(config.deviation[channel]);
  }
  both[0][0].zero_();  // so that a class token's row stays zeros
  mean_ = both[0].flatten().to(machine.device);
  deviation_ = both[1].flatten().to(machine.device);
}

data::Framing Classifier::framing() const {
  return {.side = static_cast<int>(config.network.image_size), .filter = config.filter};
}

train::Batch Classifier::pack(std::span<const uint64_t> keys, const MakePicture& make) const {
  const int64_t bytes = config.network.tokens() * config.network.patch_values();
  // Pinned here, the pixels need no second copy on the thread that feeds the GPU.
  const at::Tensor pixels = at::empty({std::ssize(keys), bytes},
                                      at::TensorOptions(at::kByte).pinned_memory(machine_.device.is_cuda()));
  auto* first = pixels.data_ptr<uint8_t>();
  data::in_parallel(std::ssize(keys), machine_.threads, [&](int64_t i) {
    if (const std::optional<data::Image> image = make(i))
      return cut_into_patches(*image, config.network, first + i * bytes);
    std::fill_n(first + i * bytes, bytes, 0);
  });

  train::Batch batch{.tensors = {pixels}};
  for (const int64_t length : {config.network.tokens(), int64_t{1}}) {
    std::vector<ops::Packing::Sequence> sequences;
    for (const uint64_t key : keys) sequences.push_back({.length = length, .key = key});
    batch.packings.push_back(ops::Packing::of(sequences));
  }
  return batch;
}

models::VitInput Classifier::input(const ops::Context& context, const train::Batch& batch) const {
  // Rounded as transformers rounds it: a last bit of the pixels shows in the fourth digit of B/16's gradient.
  const at::Tensor patches = batch.tensors[0].div(255).sub_(mean_).div_(deviation_).to(context.type);
  return {patches.view({-1, config.network.patch_values()}), batch.packings[0], batch.packings[1]};
}

int64_t Classifier::pictures_at_once() const {
  // Nothing is kept for a backward pass, so this many take little memory beside the weights.
  const int64_t most_tokens = machine_.device.is_cuda() ? 8192 : 1024;
  return std::max<int64_t>(1, most_tokens / config.network.tokens());
}

void Classifier::classify(const ops::Context& context, int64_t count, const MakePicture& make,
                          const std::function<void(int64_t, const ops::Tensor&)>& visit) const {
  const int64_t step = pictures_at_once();
  for (int64_t first = 0; first < count; first += step) {
    const std::vector<uint64_t> keys(std::min(step, count - first));
    std::vector<uint8_t> made(keys.size());
    const train::Batch batch = pack(keys, [&](int64_t i) {
      std::optional<data::Image> image = make(first + i);
      made[i] = image ? 1 : 0;
      return image;
    });
    const at::Tensor logits = network.logits(context, input(context, batch.to(machine_.device))).cpu();
    for (int64_t i = 0; i < logits.size(0); ++i) {
      if (made[i] != 0) visit(first + i, logits[i]);
    }
  }
}

std::string Classifier::describe(const data::ImageFile& file, const ops::Tensor& logits,
                                 int64_t top_k) const {
  if (!logits.isfinite().all().item<bool>())
    throw Failure(
        "the model's output is not a finite number: its weights are damaged, or need --precision fp32");
  const auto [probabilities, labels] = logits.softmax(0).topk(std::min(top_k, logits.size(0)));
  std::string line = file.name();
  for (int64_t i = 0; i < labels.size(0); ++i)
    line += fmt::format("\t{}\t{:.4f}", config.labels[labels[i].item<int64_t>()],
                        probabilities[i].item<double>());
  return line;
}

}  // namespace headroom::tasks
