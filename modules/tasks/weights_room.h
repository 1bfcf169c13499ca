#pragma once

#include "ops/fixed_weights.h"
#include "runtime/error.h"
#include "runtime/log.h"
#include "runtime/machine.h"

namespace headroom::tasks {

// Allocates a model that is only to be run, and returns what is left of the budget. If the weights do not fit
// it throws OutOfMemory first.
inline int64_t allocate_to_run(ops::Parameters& parameters, const Machine& machine) {
  const int64_t needed = machine.reserve_for_process() + parameters.bytes(machine.type, /*trained=*/false);
  if (needed > machine.memory) {
    throw OutOfMemory("this model needs {} and has {}; close other programs, or raise --memory",
                      format_bytes(needed), format_bytes(machine.memory));
  }
  parameters.allocate(machine.device, machine.type, /*trained=*/false);
  return machine.memory - needed;
}

// Decoding multiplies few rows by the same weights again and again. Where `room` is ample, this makes
// `kernels` keep them packed, and returns what is left of it.
inline int64_t keep_weights_packed(ops::Kernels& kernels, const ops::Parameters& parameters,
                                   const Machine& machine, int64_t room) {
  const ops::Tensor& weights = parameters.flat().copy;
  const auto bytes = static_cast<int64_t>(weights.nbytes()) / 8 * (machine.integer_bits == 16 ? 5 : 9);
  const bool own_products =
      machine.device.is_cpu() && !machine.reference_kernels && machine.type != at::kHalf;
  if (!own_products || room < 3 * bytes) return room;
  kernels = ops::cpu_kernels_keeping(weights, machine.integer_bits);
  return room - bytes;
}

}  // namespace headroom::tasks
