#pragma once

#include "ops/parameters.h"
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

}  // namespace headroom::tasks
