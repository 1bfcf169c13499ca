#pragma once

#include <algorithm>

#include "runtime/log.h"
#include "train/task.h"

namespace headroom::train {

// Says once, as soon as the speed is known, that a run would take over a day.
class Forecast {
 public:
  void add(double update_seconds, int64_t steps_left, double time_left, const Task& task) {
    constexpr double day = 86400;
    if (settled_) return;
    // The first updates pay for warming up, so the fastest is the guide.
    fastest_ = std::min(fastest_, update_seconds);
    spent_ += update_seconds;
    settled_ = ++updates_ == 10 || spent_ >= 5;
    const double needed = std::min(fastest_ * static_cast<double>(steps_left), time_left);
    if (!settled_ || needed <= day) return;
    log("warning: at this speed the run would take {:.1f} days. Ctrl-C saves it. For a result sooner, try {}",
        needed / day, task.quicker_way());
  }

 private:
  bool settled_ = false;
  int64_t updates_ = 0;
  double spent_ = 0, fastest_ = INFINITY;
};

}  // namespace headroom::train
