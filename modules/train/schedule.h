#pragma once

#include <algorithm>
#include <cstdint>

namespace headroom::train {

// The rate warms up, holds, and decays over the last fifth. Steps count from 1.
struct Schedule {
  static constexpr int64_t endless = 9'000'000'000;

  int64_t last_step = 0;
  int64_t last_held = 0;  // the last step at the full rate

  static Schedule of(int64_t steps) { return {steps, steps - steps / 5}; }

  // In a run limited by time, fixes the decay once four fifths are used, from the speed so far.
  void fit_to_time(int64_t step, double seconds, double limit) {
    if (step >= last_held || seconds < 0.8 * limit) return;
    const auto steps_left =
        static_cast<int64_t>(std::max(0.0, limit / seconds - 1) * static_cast<double>(step));
    *this = {std::min(last_step, step + steps_left), step};
  }

  // The share of the highest rate. The last step still has some.
  [[nodiscard]] double factor(int64_t step, int64_t warmup) const {
    const double rising = static_cast<double>(step) / static_cast<double>(warmup + 1);
    const double falling =
        static_cast<double>(last_step + 1 - step) / static_cast<double>(last_step + 1 - last_held);
    return std::min({1.0, rising, falling});
  }
};

}  // namespace headroom::train
