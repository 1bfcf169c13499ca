#pragma once

#include "ops/kernel_table.h"

namespace headroom::ops::cpu {

// The kernels for the widest vectors that this CPU has, in fp32 and bf16.
const raw::KernelTable& kernel_table();

}  // namespace headroom::ops::cpu
