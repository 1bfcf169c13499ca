#pragma once

// Runs an op, forward and backward, on seeded random inputs, and compares it with the float64 reference.

#include <span>
#include <string_view>

#include "ops/kernels.h"

namespace headroom::ops {

struct TrialShape {
  std::vector<int64_t> lengths;
  std::vector<int64_t> key_lengths;  // each at least its query's
  int64_t heads;
  int64_t head_size;
  int64_t outputs;  // of a linear layer, and the classes of a loss
  double dropout;
};

class Trial;

struct TriedOp {
  std::string_view name;
  void (*run)(Trial& trial);
  void (*adopt)(Kernels& into, const Kernels& from);  // copies this op's kernels
};

std::span<const TriedOp> tried_ops();

// The largest relative L2 error among the op's outputs and gradients; infinity for a NaN.
double trial_error(const TriedOp& op, const Kernels& kernels, at::Device device, at::ScalarType type,
                   const TrialShape& shape);

// The error that rounding explains.
double trial_tolerance(at::ScalarType type, int integer_bits = 0);

}  // namespace headroom::ops
