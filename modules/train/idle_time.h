#pragma once

#include <optional>
#include <string>

namespace headroom::train {

// The seconds that an update's passes took.
struct Timing {
  double slowest = 0, fastest = 0;  // on a rank
  double loading = 0;               // the most of it that any rank waited for data
};

// Explains, once, why a device has nothing to do for much of the time.
class IdleTime {
 public:
  IdleTime(int ranks, std::string faster_loading)
      : ranks_(ranks), faster_loading_(std::move(faster_loading)) {}

  // `seconds` is the whole update's.
  std::optional<std::string> add(const Timing& timing, double seconds);

 private:
  [[nodiscard]] std::optional<std::string> explain() const;

  int ranks_;
  std::string faster_loading_;
  bool warm_ = false, said_ = false;
  struct Sums {
    int updates = 0;
    double seconds = 0, loading = 0, uneven = 0, exchanging = 0;
  } sums_;
};

}  // namespace headroom::train
