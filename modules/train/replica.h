#pragma once

#include <future>

#include "train/idle_time.h"
#include "train/ladder.h"
#include "train/optimizer.h"
#include "train/passes.h"

namespace headroom::train {

// A rank's copy of the model, and its share of the work. Rank 0's loop decides what is done, and each of
// these calls there orders the other ranks to join in.
class Replica {
 public:
  // `ladder` changes the plan in `state`.
  Replica(Task& task, const ops::Kernels& kernels, const TrainSettings& settings, const Machine& machine,
          State& state, Ladder& ladder, ranks::Ranks& ranks);

  void load_optimizer(const fs::path& checkpoint) const { optimizer_.load(checkpoint); }
  // What every other rank does, until rank 0 ends it.
  [[noreturn]] void follow();

  struct Result {
    Optimizer::Outcome outcome;
    int64_t items;
    Timing timing;
  };
  // Makes the state's next update, but does not count it.
  Result update(double rate);
  // Nothing if an interrupt came first.
  std::optional<Score> validate();
  void save_optimizer(const fs::path& checkpoint);
  // Gives the others rank 0's weights.
  void share_weights();

  // These involve no other rank.
  [[nodiscard]] std::string sample();
  // If memory runs out, drops what was loaded and summed under the old plan, and does `work` again under a
  // new one.
  void attempt(std::string_view doing, const std::function<void()>& work);

 private:
  enum class Order : uint8_t { none, accumulate, apply, validate, add_up, hand_over, take_weights };
  struct Message {
    Order order = Order::none;
    double argument = 0;
    Timing timing;  // of all ranks
  };
  // Every rank waits here for the others, and gets what rank 0 gave.
  Message meet(Order order = Order::none, double argument = 0);

  void accumulate(int64_t update);
  void validate_share();
  std::optional<Score> add_up();
  void take_weights();

  Task& task_;
  const TrainSettings& settings_;
  State& state_;
  Ladder& ladder_;
  ranks::Ranks& ranks_;
  Pace pace_;
  Passes passes_;
  Optimizer optimizer_;
  // Of the work just done.
  ops::Tensor loss_;
  int64_t items_ = 0;
  double busy_seconds_ = 0, loading_seconds_ = 0;
  Statistics statistics_;
  std::future<Update> next_;  // on its way, if valid
};

}  // namespace headroom::train
