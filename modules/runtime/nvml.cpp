#include "runtime/nvml.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "runtime/files.h"
#include "runtime/log.h"
#include "runtime/shared_library.h"

namespace headroom {
namespace {

// From NVML's reference.
constexpr int core_sensor = 0, multiprocessor_clock = 1;
constexpr std::array<std::pair<uint64_t, const char*>, 5> throttle_reasons{{{0x04, "power cap"},
                                                                            {0x08, "hardware slowdown"},
                                                                            {0x20, "heat"},
                                                                            {0x40, "overheating"},
                                                                            {0x80, "power brake"}}};
struct Process {
  unsigned id;
  int64_t bytes;  // negative where it is not known, as under WSL
  unsigned gpu_instance, compute_instance;
};

const SharedLibrary& nvml() {
  static const SharedLibrary library("libnvidia-ml.so.1");
  [[maybe_unused]] static const int started = library.call("nvmlInit_v2");
  return library;
}

void* find_card(const std::string& bus_id) {
  void* card = nullptr;
  return nvml().call("nvmlDeviceGetHandleByPciBusId_v2", bus_id.c_str(), &card) == 0 ? card : nullptr;
}

// Of a function whose last argument is where it writes a T.
template <class T, class... Args>
T ask(const char* name, Args... args) {
  T answer{};
  return nvml().call(name, args..., &answer) == 0 ? answer : T{};
}

std::string list_holders(void* card) {
  std::map<unsigned, int64_t> bytes;
  for (const char* name :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v3"}) {
    std::vector<Process> processes(256);
    auto count = static_cast<unsigned>(processes.size());
    if (nvml().call(name, card, &count, processes.data()) != 0) continue;
    for (unsigned i = 0; i < count; ++i) bytes[processes[i].id] = processes[i].bytes;
  }
  bytes.erase(getpid());
  std::vector<std::pair<unsigned, int64_t>> largest(bytes.begin(), bytes.end());
  std::ranges::stable_sort(largest, std::greater(), [](const auto& holder) { return holder.second; });
  largest.resize(std::min<size_t>(largest.size(), 5));
  std::vector<std::string> holders;
  for (const auto& [id, size] : largest) {
    std::array<char, 256> path{"a program"};
    nvml().call("nvmlSystemGetProcessName", id, path.data(), static_cast<unsigned>(path.size() - 1));
    holders.push_back(fmt::format("{} (process {}{})", fs::path(path.data()).filename().string(), id,
                                  size < 0 ? "" : ", " + format_bytes(size)));
  }
  return fmt::to_string(fmt::join(holders, ", "));
}

}  // namespace

std::string CardReading::describe() const {
  return fmt::format("{} of {} W, {} C, {} MHz, {}% busy{}{}", watts, watts_limit, celsius, megahertz,
                     percent_busy, throttles.empty() ? "" : ", slowed by ", fmt::join(throttles, " and "));
}

std::optional<CardReading> read_card(const std::string& bus_id) {
  void* card = find_card(bus_id);
  if (card == nullptr) return {};
  int lowest = 0, highest = 0;
  nvml().call("nvmlDeviceGetPowerManagementLimitConstraints", card, &lowest, &highest);
  CardReading reading{.bus_id = bus_id,
                      .watts = ask<int>("nvmlDeviceGetPowerUsage", card) / 1000,
                      .watts_limit = ask<int>("nvmlDeviceGetEnforcedPowerLimit", card) / 1000,
                      .lowest_watts_limit = (lowest + 999) / 1000,
                      .celsius = ask<int>("nvmlDeviceGetTemperature", card, core_sensor),
                      .megahertz = ask<int>("nvmlDeviceGetClockInfo", card, multiprocessor_clock),
                      .percent_busy = ask<std::array<int, 2>>("nvmlDeviceGetUtilizationRates", card)[0]};
  const auto reasons = ask<uint64_t>("nvmlDeviceGetCurrentClocksThrottleReasons", card);
  for (const auto& [bit, name] : throttle_reasons) {
    if ((reasons & bit) != 0) reading.throttles.emplace_back(name);
  }
  return reading;
}

std::optional<CardMemory> read_card_memory(const std::string& bus_id) {
  void* card = find_card(bus_id);
  if (card == nullptr) return {};
  const auto [total, free, used] = ask<std::array<int64_t, 3>>("nvmlDeviceGetMemoryInfo", card);
  if (total == 0) return {};
  return CardMemory{free, total, list_holders(card)};
}

}  // namespace headroom
