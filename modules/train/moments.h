#pragma once

#include <map>

#include "formats/safetensors.h"
#include "ops/packed_moments.h"

namespace headroom::train {

// AdamW's state for the trained parameters, laid out like their gradients, in fp32 or in 8 bits.
class Moments {
 public:
  Moments(const ops::Parameters& parameters, bool packed);

  // Gives `call` a run of them. A run may start and end at any parameter.
  void fill(ops::AdamWCall& call, int64_t begin, int64_t end) const;

  // For Muon, which has no second moment. `key` decides the rounding to 8 bits.
  void change_first(const ops::Parameters::Entry& entry, uint32_t key,
                    const std::function<void(const ops::Tensor&)>& change) const;

  // For a checkpoint, by whole parameter: NAME.moment1 and NAME.moment2, or in 8 bits NAME.ratios,
  // NAME.levels and NAME.steps.
  [[nodiscard]] std::map<std::string, ops::Tensor> tensors() const;
  // From either form.
  void load(const formats::TensorFiles& file) const;

 private:
  using Entry = ops::Parameters::Entry;
  [[nodiscard]] bool packed() const { return packed_.steps.defined(); }
  [[nodiscard]] std::map<std::string, ops::Tensor> tensors_of(const Entry& entry) const;
  void load_converted(const formats::TensorFiles& file, const Entry& entry, int64_t first,
                      int64_t count) const;

  const ops::Parameters& parameters_;
  ops::Tensor moment1_, moment2_;
  ops::PackedMoments packed_;
};

}  // namespace headroom::train
