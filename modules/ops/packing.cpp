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

Packing Packing::scattered(std::vector<int32_t> starts, std::vector<int32_t> ends, int64_t rows) {
  Packing packing{.host_offsets = std::move(starts), .host_ends = std::move(ends)};
  packing.host_offsets.push_back(static_cast<int32_t>(rows));
  packing.offsets = int_tensor(packing.host_offsets);
  packing.ends = int_tensor(packing.host_ends);
  for (int64_t i = 0; i < packing.count(); ++i)
    packing.longest = std::max(packing.longest, packing.end(i) - packing.host_offsets[i]);
  return packing;
}

Packing Packing::to(at::Device device) const {
  Packing moved = *this;
  for (Tensor* tensor : {&moved.offsets, &moved.places, &moved.keys, &moved.ends}) {
    if (tensor->defined()) *tensor = send(*tensor, device);
  }
  return moved;
}

}  // namespace headroom::ops
