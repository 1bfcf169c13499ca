#include "ops/packing.h"

#include <ATen/ops/empty.h>

#include "runtime/random.h"

namespace headroom::ops {

Tensor int_tensor(std::span<const int32_t> values) {
  Tensor tensor = at::empty({static_cast<int64_t>(values.size())}, at::kInt);
  std::ranges::copy(values, tensor.data_ptr<int32_t>());
  return tensor;
}

Tensor send(const Tensor& tensor, at::Device device) {
  return device.is_cpu() ? tensor : tensor.pin_memory().to(device, /*non_blocking=*/true);
}

Packing Packing::of(std::span<const Sequence> sequences) {
  Packing packing{.host_offsets = {0}};
  std::vector<int32_t> places, keys;
  for (const Sequence& sequence : sequences) {
    for (int64_t place = sequence.first_place; place < sequence.first_place + sequence.length; ++place) {
      places.push_back(static_cast<int32_t>(place));
      keys.push_back(static_cast<int32_t>(random_bits(sequence.key, place)));
    }
    packing.host_offsets.push_back(static_cast<int32_t>(places.size()));
    packing.longest = std::max(packing.longest, sequence.length);
  }
  packing.offsets = int_tensor(packing.host_offsets);
  packing.places = int_tensor(places);
  packing.keys = int_tensor(keys);
  return packing;
}

Packing Packing::to(at::Device device) const {
  return {host_offsets, longest, send(offsets, device), send(places, device), send(keys, device)};
}

}  // namespace headroom::ops
