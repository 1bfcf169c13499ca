#pragma once

#include "runtime/machine_settings.h"
#include "settings/options.h"

namespace headroom::settings {

// The options of every command that runs a model.
inline void declare(Options& options, MachineSettings& machine) {
  options.add(machine.device, {.name = "device", .help = "auto, cpu, cuda or cuda:N"});
  options.add(machine.precision, {.name = "precision",
                                  .help = "Of the matrix products",
                                  .scope = Scope::run,
                                  .choices = {"auto", "fp32", "bf16", "fp16", "int16", "int8"}});
  options.add(machine.kernels,
              {.name = "kernels", .help = "Ours, or plain LibTorch", .choices = {"auto", "reference"}});
  options.add(
      machine.threads,
      {.name = "threads", .help = "CPU threads, for each rank (default: one a core)", .min = 1, .max = 1024});
  options.add(
      machine.memory,
      {.name = "memory", .help = "Memory to stay within (default: what is free)", .unit = Unit::bytes});
}

}  // namespace headroom::settings
