#pragma once

// What the kernel tests run on: the emulator (shim/machine.cpp) or a GPU (gpu_machine.cpp).

#include <cstddef>

#include "ops/kernel_table.h"

namespace headroom::ops::testing {

const raw::KernelTable& kernels();

void* allocate(size_t bytes);
void release(void* memory);
void upload(void* target, const void* source, size_t bytes);
// Waits for the kernels.
void download(void* target, const void* source, size_t bytes);

}  // namespace headroom::ops::testing
