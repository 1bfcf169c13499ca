#pragma once

#include <future>

#include "runtime/stopwatch.h"
#include "train/forecast.h"
#include "train/ladder.h"
#include "train/metrics.h"
#include "train/optimizer.h"
#include "train/passes.h"
#include "train/run_folder.h"
#include "train/snapshots.h"

namespace headroom::train {

// Trains from `state` to the end of its schedule, and leaves the best model in the run's model/.
class Loop {
 public:
  // `ladder` changes the plan in `state`.
  Loop(Task& task, const ops::Kernels& kernels, const TrainSettings& settings, const Machine& machine,
       const RunFolder& run, State& state, Ladder& ladder);

  void run();

 private:
  void train();
  void attempt(std::string_view doing, const std::function<void()>& work);
  void update();
  void sample();
  void review();
  void validate();
  void keep_model();
  void keep_average();
  void export_model(const ModelOrigin& origin);
  void save();
  [[noreturn]] void stop_diverged() const;
  void report() const;

  [[nodiscard]] bool due(int64_t every) const {
    return every > 0 && (state_.step % every == 0 || finished());
  }
  [[nodiscard]] bool validation_due() const;
  [[nodiscard]] bool finished() const;
  [[nodiscard]] bool stopped_early() const {
    return settings_.patience > 0 && state_.stale >= settings_.patience;
  }

  Task& task_;
  const TrainSettings& settings_;
  const Machine& machine_;
  fs::path folder_;
  State& state_;
  Ladder& ladder_;
  Passes passes_;
  Optimizer optimizer_;
  Metrics metrics_;
  Snapshots snapshots_;
  Forecast forecast_;
  bool validates_;
  std::optional<Checkpoint> saved_;
  Stopwatch since_save_, since_validation_;
  std::future<Update> next_;  // on its way, if valid
};

}  // namespace headroom::train
