// The calls of NVML that Headroom makes, with the types of NVIDIA's reference, answered from the environment.

#include <array>
#include <cstdio>

#include "tests/stand_ins/setting.h"

namespace {

constexpr int success = 0, invalid_argument = 2, not_supported = 3, insufficient_size = 7;
constexpr unsigned long long total_mebibytes = 8192;

struct Card {
  int index;
};
struct Memory {
  unsigned long long total, free, used;
};
struct Utilization {
  unsigned gpu, memory;
};
struct ProcessInfo {
  unsigned pid;
  unsigned long long used_memory;
  unsigned gpu_instance, compute_instance;
};

template <class T>
int answer(T* result, long long value) {
  *result = static_cast<T>(value);
  return value < 0 ? not_supported : success;
}

unsigned long long used(const Card* card) {
  return (total_mebibytes - setting("FREE", 8000, card->index)) << 20;
}

int list_one(unsigned* count, ProcessInfo* processes, const ProcessInfo& process) {
  const bool room = *count >= 1;
  *count = 1;
  if (room) *processes = process;
  return room ? success : insufficient_size;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int nvmlInit_v2() { return success; }
int nvmlDeviceGetHandleByPciBusId_v2(const char* address, Card** card) {
  static std::array<Card, 4> cards{{{0}, {1}, {2}, {3}}};
  if (!std::string_view(address).starts_with("0000:0")) return invalid_argument;
  *card = &cards.at(address[6] - '0');
  return success;
}
int nvmlDeviceGetPowerUsage(Card* /*card*/, unsigned* milliwatts) {
  return answer(milliwatts, 1000 * setting("WATTS", 20));
}
int nvmlDeviceGetEnforcedPowerLimit(Card* /*card*/, unsigned* milliwatts) {
  return answer(milliwatts, 280'000);
}
int nvmlDeviceGetPowerManagementLimitConstraints(Card* /*card*/, unsigned* least, unsigned* most) {
  return answer(least, 100'000) + answer(most, 320'000);
}
int nvmlDeviceGetTemperature(Card* /*card*/, int sensor, unsigned* celsius) {
  return sensor == 0 ? answer(celsius, setting("CELSIUS", 40)) : invalid_argument;
}
int nvmlDeviceGetClockInfo(Card* /*card*/, int clock, unsigned* megahertz) {
  return answer(megahertz, clock == 1 ? 1770 : 7000);
}
int nvmlDeviceGetCurrentClocksThrottleReasons(Card* /*card*/, unsigned long long* reasons) {
  return answer(reasons, setting("THROTTLE", 1));
}
int nvmlDeviceGetUtilizationRates(Card* /*card*/, Utilization* rates) {
  *rates = {static_cast<unsigned>(setting("BUSY", 0)), 7};
  return success;
}
int nvmlDeviceGetMemoryInfo(Card* card, Memory* memory) {
  *memory = {total_mebibytes << 20, (total_mebibytes << 20) - used(card), used(card)};
  return success;
}
int nvmlDeviceGetComputeRunningProcesses_v3(Card* card, unsigned* count, ProcessInfo* processes) {
  return list_one(count, processes, {4194400, used(card) - (100 << 20), ~0U, ~0U});
}
int nvmlDeviceGetGraphicsRunningProcesses_v3(Card* /*card*/, unsigned* count, ProcessInfo* processes) {
  return list_one(count, processes, {4194401, ~0ULL, ~0U, ~0U});
}
int nvmlSystemGetProcessName(unsigned pid, char* name, unsigned length) {
  return std::snprintf(name, length, "/usr/bin/%s", pid == 4194400 ? "python3" : "Xorg") < 0;
}
}
// NOLINTEND(readability-identifier-naming)
