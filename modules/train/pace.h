#pragma once

#include <cmath>
#include <functional>
#include <utility>

#include "ranks/watch.h"
#include "runtime/stopwatch.h"

namespace headroom::train {

// Keeps time for a rank's work: it shows the watch that the rank is alive, adds up the waits for data, and
// under --gentle rests between passes.
class Pace {
 public:
  Pace(ranks::Pulse& pulse, bool on_gpu) : pulse_(pulse), on_gpu_(on_gpu) {}

  void set_gentle(bool gentle) { gentle_ = gentle; }

  void load(const std::function<void()>& work);
  // `finish` waits for what `work` has queued on a GPU. It is called only if a rest follows.
  void compute(const std::function<void()>& work, const std::function<void()>& finish = {});

  // Since the last call.
  double take_seconds_loading() { return std::exchange(loading_, 0); }

  // The share of the time that a gentle run works, after working for so many seconds.
  static double duty(double seconds) { return std::lerp(0.25, 0.7, std::min(1.0, seconds / 30)); }

 private:
  void as(ranks::Pulse::Activity activity, const std::function<void()>& work);

  ranks::Pulse& pulse_;
  bool on_gpu_, gentle_ = false;
  double loading_ = 0, computing_ = 0;
};

}  // namespace headroom::train
