#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ops/ops.h"
#include "runtime/files.h"

namespace headroom::train {

// One example's place in an update or a validation, known without loading it.
struct Slot {
  int64_t example;   // means something only to the task
  int64_t tokens;    // what it costs
  int64_t count;     // how many terms it adds to the loss
  uint64_t key = 0;  // set by the loop; seeds its dropout
};

inline int64_t sum_of(std::span<const Slot> slots, int64_t Slot::* field) {
  int64_t sum = 0;
  for (const Slot& slot : slots) sum += slot.*field;
  return sum;
}

struct Batch {
  std::vector<ops::Packing> packings;
  ops::Tensors tensors;

  // From the CPU, without waiting.
  [[nodiscard]] Batch to(at::Device device) const {
    Batch moved = *this;
    for (ops::Packing& packing : moved.packings) packing = packing.to(device);
    for (ops::Tensor& tensor : moved.tensors) tensor = ops::send(tensor, device);
    return moved;
  }
};

struct MemoryNeed {
  int64_t per_token;     // bytes that a training pass takes, if it recomputes nothing
  int64_t classes;       // of the output layer
  int64_t longest_slot;  // tokens
  // How much of that waits for the backward pass. Unset: all of it, whatever is recomputed.
  std::function<int64_t(ops::Recompute)> kept;
  int64_t loaded = 16;             // bytes for each token of a Batch
  int64_t decoding = 0;            // the least that a sample or a validation takes, in bytes
  int64_t attention_width = 0;     // summed over the layers, and halved where causal; for estimating time
  int64_t per_largest_matrix = 0;  // set by the planner: the optimizer's own bytes for each of its weights

  // From a model's kept_per_token and working_per_token. It refers to the model.
  static MemoryNeed of(const auto& model, at::ScalarType type, int64_t classes, int64_t longest_slot) {
    const auto element = static_cast<int64_t>(at::elementSize(type));
    const auto kept = [&model, element](ops::Recompute level) {
      return model.kept_per_token(element, level);
    };
    return {kept(ops::Recompute::none) + model.working_per_token(element), classes, longest_slot, kept};
  }
};

// Sums over held-out examples, so batches add up. The first is the loss.
using Statistics = std::vector<double>;

// All that the loop knows of a model and its data.
class Task {
 public:
  virtual ~Task() = default;

  // Declared, and for the loop to allocate.
  virtual ops::Parameters& parameters() = 0;
  [[nodiscard]] virtual MemoryNeed memory_need(at::ScalarType type) const = 0;
  // Fills the parameters: from the run's checkpoint, a pretrained model or the seed.
  virtual void load_weights() = 0;
  virtual void export_model(const fs::path& folder) const = 0;
  // A checkpoint's part of it: enough for this task's commands to load.
  virtual void save_model(const fs::path& folder) const { export_model(folder); }

  [[nodiscard]] virtual std::string data_fingerprint() const = 0;
  // Of what decides the scores and may change when a run resumes.
  [[nodiscard]] virtual std::string validation_fingerprint() const { return ""; }
  [[nodiscard]] virtual std::string_view item_name() const = 0;  // what Slot::count counts
  [[nodiscard]] virtual double updates_per_epoch() const = 0;
  // `update` counts from 0.
  [[nodiscard]] virtual std::vector<Slot> training_slots(int64_t update) const = 0;
  [[nodiscard]] virtual std::vector<Slot> validation_slots() const = 0;
  // Pure and thread-safe; the tensors are on the CPU.
  [[nodiscard]] virtual Batch load(std::span<const Slot> slots) const = 0;

  // The sum over the batch, from an op that ends the graph.
  [[nodiscard]] virtual ops::Tensor loss(const ops::Context& context, const Batch& batch) const = 0;
  [[nodiscard]] virtual Statistics evaluate(const ops::Context& context, std::span<const Slot> /*slots*/,
                                            const Batch& batch) const {
    return {loss(context, batch).item<double>()};
  }
  [[nodiscard]] virtual double mean_loss(const Statistics& totals) const {
    return totals[0] / static_cast<double>(sum_of(validation_slots(), &Slot::count));
  }
  // The task's own scores, by their names in metrics.jsonl.
  [[nodiscard]] virtual std::map<std::string, double> scores(const Statistics& /*totals*/) const {
    return {};
  }
  // The score whose highest value picks the best model; empty: the lowest loss does.
  [[nodiscard]] virtual std::string deciding_score() const { return ""; }
  // Whether the model as it starts is worth a validation.
  [[nodiscard]] virtual bool has_baseline() const { return true; }
  // Whether --lora is an option for a run that does not fit.
  [[nodiscard]] virtual bool offers_lora() const { return false; }
  // The options that make an example smaller, for the same; empty if there are none.
  [[nodiscard]] virtual std::string_view size_options() const { return ""; }
  // What to do instead of a run that would take days.
  [[nodiscard]] virtual std::string quicker_way() const { return "the same command with --max-time 8h"; }
  // What to do if the device waits for `load`.
  [[nodiscard]] virtual std::string faster_loading() const {
    return "close programs that use the CPU or the disk, and keep the data and the cache on a local SSD";
  }
  // Something for a person to judge the model by; empty if there is nothing.
  [[nodiscard]] virtual std::string sample(const ops::Context& /*context*/) const { return ""; }
};

}  // namespace headroom::train
