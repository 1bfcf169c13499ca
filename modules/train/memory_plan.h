#pragma once

#include "train/workload.h"

namespace headroom::train {

// What the user has settled, or the data.
struct PlanLimits {
  int64_t most_tokens;
  std::optional<ops::Recompute> recompute;
  std::optional<bool> packed_moments;
  bool offers_lora = false;
  std::string_view size_options;
};

class Planner {
 public:
  Planner(Workload workload, const PlanLimits& limits) : workload_(std::move(workload)), limits_(limits) {}

  // The fastest plan that fits, with 8-bit moments only if none does without.
  [[nodiscard]] std::optional<Plan> find() const;
  // The same, but it throws OutOfMemory if there is none.
  [[nodiscard]] Plan choose() const;
  // The fastest that takes clearly less memory than `failed`, and keeps its moments; nothing if it was the
  // least.
  [[nodiscard]] std::optional<Plan> below(const Plan& failed) const;

  [[nodiscard]] bool fits(const Plan& plan) const { return peak(plan) <= workload_.machine().memory; }
  [[nodiscard]] int64_t peak(const Plan& plan) const { return workload_.memory(plan).total(); }
  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] const PlanLimits& limits() const { return limits_; }

  [[nodiscard]] std::string describe(const Plan& plan) const;
  // A line for each part of the memory.
  [[nodiscard]] std::string table(const Plan& plan) const;

  // Beyond this a larger micro-batch is no faster.
  static int64_t useful_tokens(const Machine& machine) { return machine.device.is_cuda() ? 65536 : 2048; }

 private:
  [[nodiscard]] std::vector<int64_t> micro_batches() const;
  [[nodiscard]] std::vector<Plan> candidates(bool packed_moments) const;
  [[nodiscard]] std::optional<Plan> fastest(std::vector<Plan> plans, int64_t budget) const;
  [[nodiscard]] Plan smallest(const std::vector<Plan>& plans) const;
  [[noreturn]] void refuse() const;

  Workload workload_;
  PlanLimits limits_;
};

}  // namespace headroom::train
