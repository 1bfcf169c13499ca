#pragma once

#include <string>
#include <vector>

#include "ops/kernels.h"
#include "runtime/machine.h"

namespace headroom::ops {

// The fastest kernels that are right on this machine. On a GPU each of ours is first compared with the
// reference; the verdict is cached by card, driver, build and precision.
Kernels choose_kernels(const Machine& machine);

// Headroom's own for this machine, unchecked; nothing if it has none.
std::optional<Kernels> own_kernels(const Machine& machine);

// libheadroom_cuda.so's kernels; null if this build has none. Call it only where a GPU is in use.
const raw::KernelTable* load_cuda_table();

// The names of the ops whose kernels in `candidate` fail to run or disagree with the reference.
std::vector<std::string> self_check(const Kernels& candidate, at::Device device, at::ScalarType type,
                                    int integer_bits = 0);

// `candidate`, with the reference in place of the ops that are named.
Kernels without(Kernels candidate, const std::vector<std::string>& rejected);

}  // namespace headroom::ops
