// The calls of NVIDIA's driver that probe_gpu makes, answered from the environment.

#include <cstdio>

#include "tests/stand_ins/setting.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int cuInit(unsigned /*flags*/) { return static_cast<int>(setting("ERROR", 0)); }
int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(setting("CARDS", 1));
  return 0;
}
int cuDeviceGet(int* device, int index) { return (*device = index) < setting("CARDS", 1) ? 0 : 101; }
int cuDeviceGetName(char* name, int size, int device) {
  return std::snprintf(name, size, "Stand-in %lld", setting("CAPABILITY", 75, device)) < 0;
}
int cuDeviceGetPCIBusId(char* address, int size, int device) {
  return std::snprintf(address, size, "0000:%02d:00.0", device) < 0;
}
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const auto capability = static_cast<int>(setting("CAPABILITY", 75, device));
  *value = attribute == 75 ? capability / 10 : capability % 10;
  return 0;
}
int cuDriverGetVersion(int* version) {
  *version = static_cast<int>(setting("VERSION", 13020));
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
