#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <vector>

namespace headroom::ops {

using at::Tensor;

// How the rows of a [tokens, width] tensor divide into sequences. The tensors are int32.
struct Packing {
  struct Sequence {
    int64_t length;
    int64_t first_place = 0;  // of its first token, where earlier ones are in a cache
    uint64_t key = 0;         // seeds its dropout
  };

  // Sequences that follow each other with no gap, on the CPU.
  static Packing of(std::span<const Sequence> sequences);
  // Attention's keys where they lie in a cache of `rows` rows: in any order, and with gaps. It has no places.
  static Packing scattered(std::vector<int32_t> starts, std::vector<int32_t> ends, int64_t rows);
  [[nodiscard]] Packing to(at::Device device) const;

  [[nodiscard]] int64_t count() const { return static_cast<int64_t>(host_offsets.size()) - 1; }
  [[nodiscard]] int64_t rows() const { return host_offsets.back(); }
  [[nodiscard]] int64_t end(int64_t sequence) const {
    return ends.defined() ? host_ends[sequence] : host_offsets[sequence + 1];
  }

  std::vector<int32_t> host_offsets;
  int64_t longest = 0;
  Tensor offsets;  // [sequences + 1]
  Tensor places;   // [tokens]: each token's position in its sequence
  Tensor keys;     // [tokens]: a hash of the sequence's key and the place
  std::vector<int32_t> host_ends;
  Tensor ends;  // [sequences], only if scattered
};

Tensor int_tensor(std::span<const int32_t> values);

// Starts a copy from the CPU through pinned memory, and does not wait for it.
Tensor send(const Tensor& tensor, at::Device device);

}  // namespace headroom::ops
