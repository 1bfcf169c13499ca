#include "tasks/nmt/recipe.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "runtime/placement.h"
#include "tasks/nmt/presets.h"
#include "train/schedule.h"
#include "train/trainer.h"

namespace headroom::tasks {
namespace {

constexpr int64_t medium_corpus = 100'000, large_corpus = 1'000'000;  // pairs
constexpr int64_t usual_batch = 4096;                                 // tokens

double expected_epochs(const NmtSettings& s, const Situation& situation) {
  const train::TrainSettings& train = s.train;
  const auto tokens = static_cast<double>(situation.target_tokens);
  const double epoch = s.batch_unit == "tokens" ? tokens : static_cast<double>(situation.pairs);
  const auto steps = static_cast<double>(train.steps.value_or(train::Schedule::endless));
  return std::min({train.epochs.value_or(INFINITY), steps * static_cast<double>(*train.batch_size) / epoch,
                   train.max_time.value_or(INFINITY) * situation.speed / tokens});
}

}  // namespace

// Machines under torchrun may differ, and must all choose the same.
double usual_speed(const Machine& machine, int64_t ranks) {
  if (!machine.device.is_cpu() || placement().by_torchrun) return INFINITY;
  return static_cast<double>(machine.threads * ranks) * (machine.type == c10::kBFloat16 ? 12'000 : 4'000);
}

std::string suitable_preset(int64_t pairs) {
  if (pairs < medium_corpus) return "transformer-mini";
  return pairs < large_corpus ? "transformer-small" : "transformer";
}

int64_t suitable_vocabulary_size(int64_t pairs) {
  if (pairs < medium_corpus) return std::clamp<int64_t>((pairs + 1500) / 3000, 1, 10) * 1000;
  return pairs < large_corpus ? 16000 : 32000;
}

void choose_batch_and_dropout(NmtSettings& s, const settings::Options& options, const Situation& situation) {
  train::TrainSettings& train = s.train;
  if (!train.batch_size) {
    // An epoch should still have many updates.
    const int64_t most = situation.pairs < large_corpus ? usual_batch : 4 * usual_batch;
    const auto share = static_cast<int64_t>(std::bit_floor<uint64_t>(situation.target_tokens / 64));
    const int64_t tokens = std::clamp<int64_t>(share, 256, most);
    train.batch_size = s.batch_unit == "tokens"
                           ? tokens
                           : std::max<int64_t>(1, tokens * situation.pairs / situation.target_tokens);
  }
  const bool small = situation.pairs < medium_corpus;
  const bool overfits = small && !situation.example && !situation.fine_tunes;
  if (!situation.resumes && !options.given("dropout")) {
    // A short run has little time to overfit.
    if (expected_epochs(s, situation) < 20) train.dropout = 0.2;
    if (!overfits) train.dropout = 0.1;
  }
  const double inner = small ? 0 : std::min(train.dropout, 0.1);
  if (!s.attention_dropout) s.attention_dropout = inner;
  if (!s.ffn_dropout) s.ffn_dropout = inner;
}

void choose_schedule(NmtSettings& s, const settings::Options& options, const Situation& situation,
                     int64_t width, double updates_per_epoch) {
  train::TrainSettings& train = s.train;
  const auto updates = [&](double epochs) { return std::llround(epochs * updates_per_epoch); };
  if (!train.steps && !train.epochs && !train.max_time) {
    train.steps = situation.fine_tunes ? std::clamp<int64_t>(updates(10), 100, 20'000)
                                       : std::clamp<int64_t>(updates(80), 1000, 100'000);
    if (situation.example) train.steps = 1000;
  }
  const int64_t steps = train::planned_steps(train, updates_per_epoch);
  if (!train.lr) {
    const double tokens = static_cast<double>(situation.target_tokens) / updates_per_epoch;
    const double peak = width <= 128 ? 5e-3 : 0.5 / static_cast<double>(width);
    const double rate = peak * std::sqrt(std::min(1.0, tokens / usual_batch)) *
                        (situation.fine_tunes ? 0.2 * s.tuning.rate_factor() : 1);
    train.lr = std::stod(fmt::format("{:.2g}", rate));
  }
  if (!train.warmup) {
    const int64_t usual = situation.pairs < large_corpus ? 2000 : 4000;
    train.warmup = std::min(steps / 4, situation.fine_tunes ? 100 : usual);
  }
  if (!train.eval_every)
    train.eval_every =
        std::min(std::clamp<int64_t>(updates(5), 100, 5000), std::max<int64_t>(100, steps / 5));
  // Only a validation can tell whether the mean is the better model.
  if (!situation.resumes && !options.given("average") && (!situation.validates || *train.eval_every == 0))
    train.average = 1;
}

std::string quicker_command(const NmtSettings& s, int64_t pairs) {
  std::string command = "nmt-train";
  const auto add = [&](std::string_view flag, const std::vector<std::string>& values) {
    for (const std::string& value : values)
      command += fmt::format(" --{} {}", flag, train::shell_word(value));
  };
  add("src", s.src);
  add("tgt", s.tgt);
  add("weights", s.weights);
  add("valid-src", s.valid_src);
  add("valid-tgt", s.valid_tgt);
  if (s.encoding != "utf-8") add("encoding", {s.encoding});
  add("model", {find_preset(s.model) != nullptr ? suitable_preset(std::min(pairs, medium_corpus)) : s.model});
  add("max-time", {pairs < medium_corpus ? "1h" : "8h"});
  add("out", {(fs::path(s.train.out) / "").parent_path().string() + "-quick"});
  return command;
}

}  // namespace headroom::tasks
