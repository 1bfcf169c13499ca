#pragma once

#include <cstdint>

namespace headroom {

// Counter-based randomness: a value is a pure function of where it is used, so no generator state is saved.

enum class Stream : uint8_t { weights, order, shift, dropout, sampling, example, augment, split };

// The finaliser of SplitMix64.
constexpr uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

template <class... Counters>
constexpr uint64_t random_bits(uint64_t seed, Counters... counters) {
  ((seed = scramble(scramble(seed + 0x9E3779B97F4A7C15) + static_cast<uint64_t>(counters))), ...);
  return seed;
}

// In [0, 1).
constexpr double to_unit(uint64_t bits) { return static_cast<double>(bits >> 11) * 0x1p-53; }

// The values that follow from one key, for work that needs several.
class Dice {
 public:
  explicit Dice(uint64_t key) : key_(key) {}

  uint64_t bits() { return random_bits(key_, thrown_++); }
  int64_t below(int64_t count) { return static_cast<int64_t>(bits() % count); }
  double between(double low, double high) { return low + (high - low) * to_unit(bits()); }
  bool chance(double probability) { return to_unit(bits()) < probability; }

 private:
  uint64_t key_;
  uint64_t thrown_ = 0;
};

// Where `index` goes in a random order of 0..count-1: a Feistel network, walked until it lands in range.
constexpr int64_t permute(int64_t index, int64_t count, uint64_t key) {
  int half = 1;
  while ((int64_t{1} << (2 * half)) < count) ++half;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  auto value = static_cast<uint64_t>(index);
  do {
    for (int round = 0; round < 6; ++round) {
      const uint64_t low = value & mask;
      value = (low << half) | (((value >> half) ^ random_bits(key, round, low)) & mask);
    }
  } while (value >= static_cast<uint64_t>(count));
  return static_cast<int64_t>(value);
}

}  // namespace headroom
