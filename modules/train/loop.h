#pragma once

#include "runtime/stopwatch.h"
#include "train/flight_recorder.h"
#include "train/forecast.h"
#include "train/metrics.h"
#include "train/replica.h"
#include "train/run_folder.h"
#include "train/snapshots.h"

namespace headroom::train {

// Trains from `state` to the end of its schedule, and leaves the best model in the run's model/.
class Loop {
 public:
  Loop(Task& task, Replica& replica, const TrainSettings& settings, const Machine& machine,
       const RunFolder& run, State& state, int ranks, FlightRecorder& recorder);

  // `plan` is for the report.
  void run(std::string_view plan);

 private:
  void train();
  void attempt(const char* doing, const std::function<void()>& work);
  std::optional<Score> run_validation();
  void update();
  void sample();
  void refresh_page();
  void review();
  void validate();
  void keep_model();
  void keep_average();
  void export_model(const ModelOrigin& origin);
  void save();
  [[noreturn]] void stop_diverged() const;
  void summarise() const;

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
  Replica& replica_;
  FlightRecorder& recorder_;
  IdleTime idle_time_;
  Metrics metrics_;
  Snapshots snapshots_;
  Forecast forecast_;
  bool validates_;
  std::optional<Checkpoint> saved_;
  Stopwatch since_save_, since_validation_, since_page_;
  double page_interval_ = 0;  // seconds
};

}  // namespace headroom::train
