#include "train/optimizer.h"

#include <c10/core/Event.h>

#include <cmath>

#include "runtime/error.h"
#include "runtime/random.h"
#include "train/ladder.h"

namespace headroom::train {
namespace {

constexpr const char* optimizer_file = "optimizer.safetensors";

}  // namespace

Optimizer::Optimizer(const ops::Kernels& kernels, ops::Parameters& parameters, const TrainSettings& settings,
                     State& state)
    : kernels_(kernels),
      parameters_(parameters),
      settings_(settings),
      state_(state),
      scales_(parameters.flat().copy.scalar_type() == at::kHalf),
      moments_(parameters, state.plan.packed_moments) {
  if (settings.optimizer == "muon") muon_.emplace(kernels, parameters);
}

Optimizer::Outcome Optimizer::step(double rate, const ops::Tensor& loss) {
  const ops::Parameter& flat = parameters_.flat();
  const ops::Tensor figures = flat.value.new_zeros({2});
  const ops::Tensor squared_norm = figures.narrow(0, 1, 1);
  figures[0].copy_(loss);
  kernels_.squared_norm(flat.gradient, squared_norm);

  // The host reads these while the device applies the update, so a GPU never waits for the next batch.
  const ops::Tensor on_host = figures.to(figures.options().device(at::kCPU), /*non_blocking=*/true);
  c10::Event copied(figures.device().type());
  if (!figures.is_cpu())
    copied.record(c10::impl::VirtualGuardImpl(figures.device().type()).getStream(figures.device()));

  Outcome outcome{};
  try {
    apply(rate, squared_norm);
    if (!figures.is_cpu()) copied.synchronize();
    const auto* read = on_host.const_data_ptr<float>();
    outcome = {.loss = read[0], .gradient_norm = std::sqrt(double{read[1]}) / loss_scale()};
    if (muon_) apply_muon(rate, outcome.gradient_norm);
  } catch (const std::exception& error) {
    // Only the reference kernels and Muon allocate here. Half an update can be neither redone nor saved.
    if (!is_out_of_memory(error)) throw;
    throw Error(
        3, "memory ran out in the middle of an update; the same command goes on from the last checkpoint");
  }

  const bool applied = std::isfinite(outcome.gradient_norm);
  // Only an overflow of the scaled gradients is cured by a lower scale.
  outcome.diverged = !std::isfinite(outcome.loss) || (!applied && loss_scale() <= 1);
  state_.applied += applied ? 1 : 0;
  if (scales_) adapt_scale(!applied);
  return outcome;
}

void Optimizer::apply(double rate, const ops::Tensor& squared_norm) const {
  const ops::Parameter& flat = parameters_.flat();
  const auto correction = [&](double beta) {
    return static_cast<float>(1 / (1 - std::pow(beta, state_.applied + 1)));
  };
  for (const auto& group : parameters_.groups()) {
    if (muon_ && group.linear) continue;
    const auto part = [&](const ops::Tensor& buffer) { return buffer.slice(0, group.begin, group.end); };
    ops::AdamWCall call{
        .step = {.rate = static_cast<float>(rate * group.rate),
                 .beta1 = static_cast<float>(settings_.beta1),
                 .beta2 = static_cast<float>(settings_.beta2),
                 .epsilon = static_cast<float>(settings_.adam_epsilon),
                 .weight_decay = group.decays ? static_cast<float>(settings_.weight_decay) : 0,
                 .correction1 = correction(settings_.beta1),
                 .correction2 = correction(settings_.beta2),
                 .unscale = static_cast<float>(1 / loss_scale()),
                 .max_norm = settings_.clip > 0 ? static_cast<float>(settings_.clip) : INFINITY},
        .squared_norm = squared_norm,
        .parameter = {part(flat.value), part(flat.copy), part(flat.gradient)},
        .key = static_cast<uint32_t>(random_bits(settings_.seed, state_.applied, group.begin))};
    moments_.fill(call, group.begin, group.end);
    kernels_.adamw(call);
  }
}

void Optimizer::apply_muon(double rate, double gradient_norm) const {
  if (!std::isfinite(gradient_norm)) return static_cast<void>(parameters_.flat().gradient.zero_());
  const double clip = settings_.clip > 0 ? std::min(1.0, settings_.clip / (gradient_norm + 1e-6)) : 1;
  for (const auto& entry : parameters_.entries()) {
    if (!entry.spec.linear || entry.rate == 0) continue;
    const auto key = static_cast<uint32_t>(random_bits(settings_.seed, state_.applied, entry.offset));
    moments_.change_first(entry, key, [&](const ops::Tensor& momentum) {
      muon_->apply({rate * entry.rate, settings_.weight_decay, clip / loss_scale()}, entry.parameter,
                   momentum);
    });
  }
}

void Optimizer::adapt_scale(bool overflowed) {
  constexpr int64_t calm_updates = 500;
  constexpr double highest_scale = 0x1p24;
  if (!overflowed && ++state_.since_overflow < calm_updates) return;
  state_.loss_scale = std::min(highest_scale, state_.loss_scale * (overflowed ? 0.5 : 2));
  state_.since_overflow = 0;
}

void Optimizer::save(const fs::path& checkpoint) const {
  std::map<std::string, ops::Tensor> tensors = moments_.tensors();
  tensors.merge(parameters_.unmerged());
  formats::write_tensors(checkpoint / optimizer_file, tensors);
}

void Optimizer::load(const fs::path& checkpoint) const {
  const formats::TensorFiles file({checkpoint / optimizer_file});
  moments_.load(file);
  for (const auto& [name, tensor] : parameters_.unmerged()) file.read(name, tensor);
  parameters_.refresh_copies();
}

}  // namespace headroom::train
