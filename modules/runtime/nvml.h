#pragma once

// What NVIDIA's management library says about a card. Nothing here changes a setting. A card is named by its
// PCI address, since CUDA and NVML number them differently.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace headroom {

// What a card does not measure is 0.
struct CardReading {
  std::string bus_id;
  int watts = 0, watts_limit = 0, lowest_watts_limit = 0;
  int celsius = 0, megahertz = 0, percent_busy = 0;
  std::vector<std::string> throttles;  // why the clock is held down

  [[nodiscard]] std::string describe() const;
};

struct CardMemory {
  int64_t free = 0, total = 0;
  std::string holders;  // the other programs that use it, largest first; empty if none is known
};

// Each gives nothing where NVML is missing or does not know the card.
std::optional<CardReading> read_card(const std::string& bus_id);
std::optional<CardMemory> read_card_memory(const std::string& bus_id);

}  // namespace headroom
