#pragma once

#include <memory>
#include <mutex>

#include "ops/kernel_table.h"

namespace headroom::ops::cpu {

// The kernels for the widest vectors that this CPU has, in fp32 and bf16.
const raw::KernelTable& kernel_table();

struct KeptOperand {
  std::once_flag made;
  std::shared_ptr<void> packed;
};

// The table's matmul, for a `b` that never changes. The first call that packs it keeps it in `b`.
void matmul_keeping(const raw::Matmul& call, KeptOperand& b);

}  // namespace headroom::ops::cpu
