#pragma once

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

#include <string>

#include "runtime/machine_settings.h"

namespace headroom {

// Where a command runs.
struct Machine {
  c10::Device device = c10::kCPU;
  c10::ScalarType type = c10::kFloat;  // of matrix products and activations
  int integer_bits = 0;                // 16 or 8 where a CPU multiplies in scaled integers instead
  std::string name;
  int capability = 0;  // of a GPU: 75 for sm_75
  std::string driver;  // the version of a GPU's
  int threads = 1;
  int64_t memory = 0;    // the budget on the device
  int64_t overhead = 0;  // the part of it that libraries and kernels will take as they run
  bool reference_kernels = false;

  [[nodiscard]] std::string precision() const;  // as --precision names it
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] int64_t peak_memory() const;
  // Call once the data is loaded. Returns the part of the budget that tensors cannot have, and keeps them
  // from it: the overhead, and on the CPU what the process holds by now.
  [[nodiscard]] int64_t reserve_for_process() const;
};

// Chooses the device and sets LibTorch up for it; call it before making any tensor. An NVIDIA card that is
// there but cannot be used is an error, unless the CPU was asked for.
Machine open_machine(const MachineSettings& settings);

// The threads that this computer can run at once, or OMP_NUM_THREADS.
int64_t cores();

}  // namespace headroom
