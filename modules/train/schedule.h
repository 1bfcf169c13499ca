#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>

namespace headroom::train {

// The rate warms up, then follows a shape. Steps count from 1.
//   constant    stays
//   hold        stays, and decays to zero over the last fifth
//   noam        falls as 1 / sqrt(step)
//   noam-decay  does both, and warms up for at most a quarter of a time limit
struct Schedule {
  static constexpr int64_t endless = 9'000'000'000;

  int64_t last_step = 0;
  int64_t last_held = 0;  // the last step before the decay
  int64_t longest_warmup = endless;

  static Schedule of(int64_t steps) { return {steps, steps - steps / 5}; }

  // In a run limited by time, fixes the decay once four fifths are used, from the speed so far.
  void fit_to_time(int64_t step, double seconds, double limit) {
    if (step <= longest_warmup && seconds > 0) {
      const double quarter = 0.25 * limit / seconds * static_cast<double>(step);
      longest_warmup = static_cast<int64_t>(std::min<double>(quarter, endless));
    }
    if (step >= last_held || seconds < 0.8 * limit) return;
    const auto steps_left =
        static_cast<int64_t>(std::max(0.0, limit / seconds - 1) * static_cast<double>(step));
    *this = {std::min(last_step, step + steps_left), step, longest_warmup};
  }

  // The share of the highest rate. The last step still has some.
  [[nodiscard]] double factor(int64_t step, int64_t warmup, std::string_view shape = "hold") const {
    const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
    const bool decays = shape == "hold" || shape == "noam-decay";
    const double falling = decays ? std::min(1.0, ratio(last_step + 1 - step, last_step + 1 - last_held)) : 1;
    if (!shape.starts_with("noam")) return std::min(ratio(step, warmup + 1), falling);
    const int64_t peak = std::max<int64_t>(1, decays ? std::min(warmup, longest_warmup) : warmup);
    return std::min(ratio(step, peak), std::sqrt(ratio(peak, step))) * falling;
  }
};

}  // namespace headroom::train
