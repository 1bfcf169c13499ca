#pragma once

#include <span>

#include "data/image_file.h"
#include "runtime/machine.h"
#include "tasks/vit/classifier_config.h"
#include "train/task.h"

namespace headroom::tasks {

// A ViT with its labels and its way from pictures to numbers.
class Classifier {
 public:
  Classifier(ClassifierConfig settings, const Machine& machine);

  // How a picture is seen outside training: whole, and stretched to a square.
  [[nodiscard]] data::Framing framing() const;

  // Makes picture i on one of several threads; nothing stands for a black one. The batch has both of
  // VitInput's packings, and the patches as bytes. `keys` has one for each picture, and seeds its dropout.
  using MakePicture = std::function<std::optional<data::Image>(int64_t i)>;
  [[nodiscard]] train::Batch pack(std::span<const uint64_t> keys, const MakePicture& make) const;

  // From a batch on the model's device.
  [[nodiscard]] models::VitInput input(const ops::Context& context, const train::Batch& batch) const;

  // Calls visit(i, logits on the CPU) in order, for each of `count` pictures that `make` gives.
  void classify(const ops::Context& context, int64_t count, const MakePicture& make,
                const std::function<void(int64_t i, const ops::Tensor& logits)>& visit) const;
  [[nodiscard]] int64_t pictures_at_once() const;

  // The file's name, then the likeliest labels, each with its probability; separated by tabs.
  [[nodiscard]] std::string describe(const data::ImageFile& file, const ops::Tensor& logits,
                                     int64_t top_k) const;

  ClassifierConfig config;
  ops::Parameters parameters;
  models::Vit network;

 private:
  const Machine& machine_;
  ops::Tensor mean_, deviation_;  // for each of an image's values
};

}  // namespace headroom::tasks
