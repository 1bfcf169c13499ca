// Whole runs, with an allocator that fails when it is told to.

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>

#include <atomic>
#include <thread>

#include "formats/safetensors.h"
#include "models/gpt2.h"
#include "runtime/json.h"
#include "runtime/random.h"
#include "tests/support.h"
#include "train/trainer.h"

namespace headroom::train {
namespace {

// Only the thread that arms it is failed, so that the loader's timing decides nothing.
struct FailingAllocator final : c10::Allocator {
  static inline thread_local int64_t until_failure = -1;
  static inline std::atomic<int64_t> failures = 0, live_bytes = 0;
  static constexpr size_t header = 8;  // words before the data, which stays aligned

  c10::DataPtr allocate(size_t bytes) override {
    if (std::exchange(until_failure, std::max<int64_t>(-1, until_failure - 1)) == 0) {
      ++failures;
      throw OutOfMemory("as ordered");
    }
    auto* block = static_cast<size_t*>(c10::alloc_cpu(header * sizeof(size_t) + bytes));
    *block = bytes;
    live_bytes += static_cast<int64_t>(bytes);
    void* data = block + header;
    return {data, data, raw_deleter(), c10::DeviceType::CPU};
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override {
    return [](void* data) {
      auto* block = static_cast<size_t*>(data) - header;
      live_bytes -= static_cast<int64_t>(*block);
      c10::free_cpu(block);
    };
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

// From the task's call number `call` of `phase` on, `times` calls each have their allocation number `after`
// fail.
struct Fault {
  std::string phase;
  int64_t after = 0, call = 0, times = 1;
};

class ToyTask final : public Task {
 public:
  explicit ToyTask(Fault fault) : fault_(std::move(fault)) {}

  ops::Parameters& parameters() override { return parameters_; }
  [[nodiscard]] MemoryNeed memory_need(at::ScalarType type) const override {
    MemoryNeed need = MemoryNeed::of(model_, type, 300, length);
    // As if the model were large, or the room that saving takes would hide the differences between plans.
    need.kept = [kept = need.kept](ops::Recompute level) { return 400 * kept(level); };
    need.per_token *= 400;
    return need;
  }
  void load_weights() override {
    enter("weights");
    parameters_.initialise(1);
    if (!checkpoint.empty()) {
      const auto files = formats::TensorFiles::of_model(checkpoint);
      for (const auto& [name, value] : parameters_.values()) files.read(name, value);
    }
    parameters_.refresh_copies();
    enter("optimizer");
  }
  void export_model(const fs::path& folder) const override { write("export", folder); }
  void save_model(const fs::path& folder) const override { write("save", folder); }

  [[nodiscard]] std::string data_fingerprint() const override { return "toy"; }
  [[nodiscard]] std::string_view item_name() const override { return "tokens"; }
  [[nodiscard]] double updates_per_epoch() const override { return 1; }
  [[nodiscard]] std::vector<Slot> training_slots(int64_t update) const override {
    std::vector<Slot> slots(12, {0, length, length});
    for (int64_t i = 0; i < 12; ++i) slots[i].example = 12 * update + i;
    return slots;
  }
  [[nodiscard]] std::vector<Slot> validation_slots() const override { return training_slots(1000); }
  [[nodiscard]] Batch load(std::span<const Slot> slots) const override {
    if (std::this_thread::get_id() != main_thread_) enter("loader");
    std::vector<ops::Packing::Sequence> sequences;
    std::vector<int32_t> ids;
    for (const Slot& slot : slots) {
      sequences.push_back({.length = length, .key = slot.key});
      for (int i = 0; i < length; ++i) ids.push_back(static_cast<int32_t>(random_bits(slot.example, i) % 40));
    }
    return {{ops::Packing::of(sequences)}, {ops::int_tensor(ids)}};
  }
  [[nodiscard]] ops::Tensor loss(const ops::Context& context, const Batch& batch) const override {
    enter(context.training ? "update" : "validation");
    return model_.loss(context, batch.tensors[0], batch.tensors[0], batch.packings[0]);
  }
  [[nodiscard]] std::string sample(const ops::Context& context) const override {
    enter("sample");
    nn::KvCache cache = model_.make_cache();
    return std::to_string(model_.next_logits(context, {{1, 2}}, cache).numel());
  }

  fs::path checkpoint;

 private:
  static constexpr int64_t length = 16;

  void enter(std::string_view phase) const {
    if (phase != fault_.phase) return;
    const int64_t call = calls_++ - fault_.call;
    if (call >= 0 && call < fault_.times) FailingAllocator::until_failure = fault_.after;
  }
  void write(std::string_view phase, const fs::path& folder) const {
    enter(phase);
    formats::write_tensors(folder / "model.safetensors", parameters_.values(),
                           [](const at::Tensor& value) { return value.clone(); });
  }

  Fault fault_;
  mutable std::atomic<int64_t> calls_ = 0;
  std::thread::id main_thread_ = std::this_thread::get_id();
  ops::Parameters parameters_;
  models::Gpt2 model_{parameters_,
                      {.vocabulary = 300,
                       .positions = length,
                       .width = 32,
                       .layers = 2,
                       .heads = 2,
                       .hidden = 128,
                       .dropout = 0.2}};
};

class Failures : public FolderTest {
 protected:
  static void SetUpTestSuite() { c10::SetCPUAllocator(new FailingAllocator, 2); }

  // Returns each update's and validation's loss.
  std::vector<double> train(const Fault& fault, const std::string& precision = "fp32", bool afresh = true) {
    if (afresh) fs::remove_all(path("run"));
    TrainSettings settings{.out = path("run"),
                           .steps = 4,
                           .batch_size = 12,
                           .lr = 1e-3,
                           .eval_every = 2,
                           .sample_every = 2,
                           .micro_batch = 96};
    settings::Options options("toy", "");
    declare(options, settings);
    RunFolder run(options, settings, "toy");
    ToyTask task(fault);
    task.checkpoint = run.own_model();
    FailingAllocator::failures = 0;
    run_trainer(task, settings,
                headroom::open_machine({.device = "cpu", .precision = precision, .threads = 1}), run);
    FailingAllocator::until_failure = -1;

    plan = find_checkpoint(path("run"))->state.plan;
    std::vector<double> figures;
    std::ifstream file(path("run/metrics.jsonl"));
    for (std::string line; std::getline(file, line);) {
      for (const char* key : {"loss", "grad_norm", "val_loss"}) {
        if (const Json record = Json::parse(line); record.contains(key)) figures.push_back(record[key]);
      }
    }
    return figures;
  }

  static void expect_same(const std::vector<double>& actual, const std::vector<double>& expected,
                          double tolerance) {
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual[i] / expected[i], 1, tolerance) << i;
  }

  Plan plan;
};

TEST_F(Failures, InAnyPhaseChangeOnlyRounding) {
  const std::vector<double> unbroken = train({});
  for (const Fault& fault : std::vector<Fault>{{"weights"},
                                               {"optimizer"},
                                               {"loader"},
                                               {"validation", 9},
                                               {"validation", 9, 3},
                                               {"sample", 5},
                                               {"save", 3},
                                               {"export", 3}}) {
    SCOPED_TRACE(fault.phase);
    expect_same(train(fault), unbroken, 1e-5);
    EXPECT_EQ(FailingAllocator::failures, 1);
    EXPECT_TRUE(fs::exists(path("run/model/model.safetensors")));
  }
}

// The second micro-batch of the first update has about 120 allocations, from its forward pass to the
// optimizer.
TEST_F(Failures, AnywhereInAnUpdateLeaveNoGradientAndNoGraph) {
  const std::vector<double> unbroken = train({});
  const int64_t live = FailingAllocator::live_bytes;
  for (int64_t after = 0; after < 140; ++after) {
    SCOPED_TRACE(after);
    expect_same(train({"update", after, 1}), unbroken, 1e-5);
    EXPECT_EQ(FailingAllocator::failures, 1);
  }
  EXPECT_LT(FailingAllocator::live_bytes - live, 100'000);
}

TEST_F(Failures, ThatGoOnReachTheLastRung) {
  for (const auto& [precision, tolerance] : {std::pair("fp32", 1e-5), {"bf16", 2e-3}}) {
    const std::vector<double> unbroken = train({}, precision);
    for (int64_t times = 1;
         plan.micro_batch > 16 || plan.recompute < ops::Recompute::all || plan.copies != (tolerance < 1e-4);
         ++times)
      expect_same(train({"update", 20, 2, times}, precision), unbroken, tolerance);
  }
}

TEST_F(Failures, ThatNeverEndLeaveACheckpointToResume) {
  const std::vector<double> unbroken = train({});
  EXPECT_TRUE(refuses<OutOfMemory>([&] { train({"update", 20, 6, 1000}); }, "memory ran out while training"));
  EXPECT_EQ(find_checkpoint(path("run"))->state.step, 3);
  expect_same(train({}, "fp32", /*afresh=*/false), unbroken, 1e-5);
  EXPECT_EQ(plan.micro_batch, 96);
}

}  // namespace
}  // namespace headroom::train
