#include "train/idle_time.h"

#include <fmt/format.h>

#include <utility>

namespace headroom::train {

std::optional<std::string> IdleTime::add(const Timing& timing, double seconds) {
  // Nothing was loaded ahead for the first update.
  if (said_ || !std::exchange(warm_, true)) return {};
  sums_ = {sums_.updates + 1, sums_.seconds + seconds, sums_.loading + timing.loading,
           sums_.uneven + timing.slowest - timing.fastest, sums_.exchanging + seconds - timing.slowest};
  if (sums_.updates < 5 || sums_.seconds < 10) return {};
  std::optional<std::string> explanation = explain();
  said_ = explanation.has_value();
  sums_ = {};
  return explanation;
}

std::optional<std::string> IdleTime::explain() const {
  const auto percent = [&](double part) { return 100 * part / sums_.seconds; };
  if (percent(sums_.loading) > 20)
    return fmt::format("The device waits for data {:.0f}% of the time. To feed it faster, {}",
                       percent(sums_.loading), faster_loading_);
  if (ranks_ > 1 && percent(sums_.uneven) > 25) {
    return fmt::format(
        "The fastest rank waits for the slowest {:.0f}% of the time. Give a larger --batch-size that {} "
        "ranks can share evenly, and leave out a device that is slower or busy with other work",
        percent(sums_.uneven), ranks_);
  }
  if (ranks_ > 1 && percent(sums_.exchanging) > 35) {
    return fmt::format(
        "The ranks spend {:.0f}% of the time exchanging gradients and weights. A larger --batch-size makes "
        "that rarer; fewer --ranks may be as fast",
        percent(sums_.exchanging));
  }
  return {};
}

}  // namespace headroom::train
