// The calls of NVIDIA's driver that probe_gpu makes, answered from the environment.

#include <cstdio>
#include <cstdlib>

namespace {

int setting(const char* name) { return static_cast<int>(std::strtol(std::getenv(name), nullptr, 10)); }

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int cuInit(unsigned /*flags*/) { return setting("STAND_IN_ERROR"); }
int cuDeviceGet(int* device, int index) { return (*device = index) == 0 ? 0 : 101; }
int cuDeviceGetName(char* name, int size, int /*device*/) {
  return std::snprintf(name, size, "Stand-in") < 0;
}
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  *value = attribute == 75 ? setting("STAND_IN_CAPABILITY") / 10 : setting("STAND_IN_CAPABILITY") % 10;
  return 0;
}
int cuDriverGetVersion(int* version) {
  *version = setting("STAND_IN_VERSION");
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
