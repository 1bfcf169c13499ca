#pragma once

#include <cstdint>

namespace headroom::tasks {

enum class NmtProgram : uint8_t { train, translate };

// Runs the program. An OpenNMT-tf command line and its YAML files are first rewritten as the program's own
// flags, and their run type picks the program. A flag of Headroom's wins over the files.
void run_nmt(NmtProgram program, int argc, const char* const* argv);

}  // namespace headroom::tasks
