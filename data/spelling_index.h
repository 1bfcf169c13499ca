#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace headroom::data {

// Maps a vocabulary's spellings to ids. With std::unordered_map, cache misses were half of the loading time,
// so this flat table keeps 64-bit hashes in place of the spellings: two of GPT-2's size share one once in
// 10^10.
class SpellingIndex {
 public:
  void set(std::string_view spelling, int32_t id) {
    if (2 * ++count_ > slots_.size()) {
      for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
        if (old.id >= 0) slots_[position(old.hash)] = old;
      }
    }
    const uint64_t hash = hash_of(spelling);
    slots_[position(hash)] = {hash, id};
  }

  // -1 if the spelling is unknown.
  [[nodiscard]] int32_t find(std::string_view spelling) const {
    return slots_[position(hash_of(spelling))].id;
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    int32_t id = -1;
  };

  static uint64_t hash_of(std::string_view spelling) { return XXH3_64bits(spelling.data(), spelling.size()); }

  [[nodiscard]] size_t position(uint64_t hash) const {
    const size_t mask = slots_.size() - 1;
    size_t at = hash & mask;
    while (slots_[at].id >= 0 && slots_[at].hash != hash) at = (at + 1) & mask;
    return at;
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1 << 17);  // enough for GPT-2
  size_t count_ = 0;
};

}  // namespace headroom::data
