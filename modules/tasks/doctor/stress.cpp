#include "tasks/doctor/stress.h"

#include <ATen/ops/randn.h>

#include "ops/choose_kernels.h"
#include "ops/graph.h"
#include "ops/ops.h"
#include "runtime/error.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"
#include "runtime/nvidia_driver.h"
#include "runtime/stopwatch.h"
#include "train/flight_recorder.h"

namespace headroom::tasks {
namespace {

constexpr int64_t width = 768, tokens_an_image = 197;
constexpr std::array<int64_t, 7> hidden_sizes{768, 1536, 2304, 3072, 4096, 6144, 8192};

fs::path record_path() { return cache_folder() / "stress.json"; }

// Returns the arithmetic done a second.
double run_mlp(const ops::Context& context, const Machine& machine, int64_t hidden, double seconds) {
  ops::Parameters parameters;
  const ops::Parameter& up = parameters.add({.shape = {hidden, width}, .deviation = 0.02});
  const ops::Parameter& bias = parameters.add({.shape = {hidden}});
  const ops::Parameter& down = parameters.add({.shape = {width, hidden}, .deviation = 0.02});
  parameters.allocate(machine.device, machine.type, /*trained=*/true);
  parameters.initialise(1);
  // Random numbers draw far more power than zeros do.
  const int64_t tokens = tokens_an_image * (machine.device.is_cuda() ? 32 : 2);
  const ops::Tensor x = at::randn({tokens, width}).to(machine.device, machine.type);

  const Stopwatch watch;
  int64_t passes = 0;
  for (; (passes == 0 || watch.seconds() < seconds) && pending_interrupt() == 0; ++passes) {
    const ops::Tensor active =
        ops::bias_activation(context, ops::linear(context, x, up, {}), bias, ops::Activation::gelu_erf);
    ops::backward({ops::linear(context, active, down, {})}, {x});
    if (passes % 16 == 15) bias.gradient[0].item();  // keeps a GPU's queue short
  }
  if (!std::isfinite(parameters.flat().gradient.sum().item<double>()))
    throw Failure(
        "at {} units the result is not finite, so the device computes wrongly under load; undo any "
        "overclocking",
        hidden);
  return 10 * static_cast<double>(passes * tokens * width * hidden) / watch.seconds();
}

}  // namespace

std::optional<Finding> recall_stress() {
  const std::optional<train::Verdict> verdict = train::explain_unclean_end(record_path());
  if (!verdict) return {};
  fs::remove(record_path());
  return Finding{verdict->suspects_power ? Finding::Status::problem : Finding::Status::warning, "Stress",
                 verdict->text};
}

void stress(const MachineSettings& settings, double seconds,
            const std::function<void(const Finding&)>& report) {
  const Machine machine = open_machine(settings);
  log_line(machine.describe());
  const ops::Kernels kernels = ops::choose_kernels(machine);
  const std::vector<int> gpus(machine.device.is_cuda() ? 1 : 0, machine.device.index());
  const std::string bus_id = gpus.empty() ? "" : probe_gpu(gpus[0]).bus_id;
  fs::create_directories(cache_folder());
  defer_interrupts();
  train::FlightRecorder recorder(record_path(), gpus, "starting a stress test");
  for (const int64_t hidden : hidden_sizes) {
    recorder.note(fmt::format("stress-testing an MLP of {} units", format_count(hidden)));
    recorder.write();
    const double rate =
        run_mlp({.kernels = &kernels, .type = machine.type, .training = true}, machine, hidden, seconds);
    if (pending_interrupt() != 0) throw Error(128 + pending_interrupt(), "Interrupted");
    const std::optional<CardReading> reading = gpus.empty() ? std::nullopt : read_card(bus_id);
    report({Finding::Status::ok, "Stress",
            fmt::format("{} units: {} GFLOP/s{}", format_count(hidden),
                        format_count(std::llround(rate / 1e9)), reading ? ", " + reading->describe() : "")});
  }
}

}  // namespace headroom::tasks
