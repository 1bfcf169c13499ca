#pragma once

#include "formats/safetensors.h"
#include "ops/packed_moments.h"

namespace headroom::train {

// AdamW's state for a run of the trained parameters, laid out like their gradients, in fp32 or in 8 bits.
// Offsets are those of the flat buffers.
class Moments {
 public:
  using Entry = ops::Parameters::Entry;

  Moments(const ops::Parameters& parameters, int64_t begin, int64_t end, bool packed);

  [[nodiscard]] bool holds(const Entry& entry) const { return begin_ <= entry.offset && entry.offset < end_; }

  // Gives `call` a run of them. A run may start and end at any parameter.
  void fill(ops::AdamWCall& call, int64_t begin, int64_t end) const;

  // For Muon, which has no second moment. `key` decides the rounding to 8 bits.
  void change_first(const Entry& entry, uint32_t key,
                    const std::function<void(const ops::Tensor&)>& change) const;

  // For a checkpoint: NAME.moment1 and NAME.moment2, or in 8 bits NAME.ratios, NAME.levels and NAME.steps.
  // For a parameter that it does not hold they are room to receive each, in the parameter's gradient.
  [[nodiscard]] std::map<std::string, ops::Tensor> tensors_of(const Entry& entry) const;
  // From either form.
  void load(const formats::TensorFiles& file) const;

 private:
  [[nodiscard]] bool packed() const { return packed_.steps.defined(); }
  [[nodiscard]] ops::PackedMoments packed_part(int64_t begin, int64_t end) const {
    return packed_.slice(begin - begin_, end - begin_);
  }
  [[nodiscard]] ops::Tensor view(const ops::Tensor& moment, const Entry& entry) const;
  void load_converted(const formats::TensorFiles& file, const Entry& entry, int64_t first,
                      int64_t count) const;

  const ops::Parameters& parameters_;
  int64_t begin_, end_;
  ops::Tensor moment1_, moment2_;
  ops::PackedMoments packed_;
};

}  // namespace headroom::train
