#include "train/optimizer.h"

#include <ATen/ops/zeros_like.h>
#include <c10/core/Event.h>

#include <cmath>

namespace headroom::train {

Optimizer::Optimizer(const ops::Kernels& kernels, const ops::Parameters& parameters,
                     const TrainSettings& settings, State& state)
    : kernels_(kernels),
      parameters_(parameters),
      settings_(settings),
      state_(state),
      scales_(parameters.flat().copy.scalar_type() == at::kHalf),
      moment1_(at::zeros_like(parameters.flat().gradient)),
      moment2_(at::zeros_like(moment1_)) {}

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

  const auto correction = [&](double beta) {
    return static_cast<float>(1 / (1 - std::pow(beta, state_.applied + 1)));
  };
  for (const auto& group : parameters_.groups()) {
    const auto part = [&](const ops::Tensor& buffer) { return buffer.slice(0, group.begin, group.end); };
    const ops::raw::AdamWStep step{
        .rate = static_cast<float>(rate * group.rate),
        .beta1 = static_cast<float>(settings_.beta1),
        .beta2 = static_cast<float>(settings_.beta2),
        .epsilon = static_cast<float>(settings_.adam_epsilon),
        .weight_decay = group.decays ? static_cast<float>(settings_.weight_decay) : 0,
        .correction1 = correction(settings_.beta1),
        .correction2 = correction(settings_.beta2),
        .unscale = static_cast<float>(1 / loss_scale()),
        .max_norm = settings_.clip > 0 ? static_cast<float>(settings_.clip) : INFINITY};
    kernels_.adamw({step,
                    squared_norm,
                    {part(flat.value), part(flat.copy), part(flat.gradient)},
                    part(moment1_),
                    part(moment2_)});
  }

  if (!figures.is_cpu()) copied.synchronize();
  Outcome outcome{.loss = on_host[0].item<double>(),
                  .gradient_norm = std::sqrt(on_host[1].item<double>()) / loss_scale()};
  const bool applied = std::isfinite(outcome.gradient_norm);
  // Only an overflow of the scaled gradients is cured by a lower scale.
  outcome.diverged = !std::isfinite(outcome.loss) || (!applied && loss_scale() <= 1);
  state_.applied += applied ? 1 : 0;
  if (scales_) adapt_scale(!applied);
  return outcome;
}

void Optimizer::adapt_scale(bool overflowed) {
  constexpr int64_t calm_updates = 500;
  constexpr double highest_scale = 0x1p24;
  if (!overflowed && ++state_.since_overflow < calm_updates) return;
  state_.loss_scale = std::min(highest_scale, state_.loss_scale * (overflowed ? 0.5 : 2));
  state_.since_overflow = 0;
}

std::map<std::string, ops::Tensor> Optimizer::moments() const {
  std::map<std::string, ops::Tensor> moments;
  for (const auto& entry : parameters_.entries()) {
    if (entry.rate == 0) continue;
    moments[entry.spec.name + ".moment1"] = ops::Parameters::view(moment1_, entry);
    moments[entry.spec.name + ".moment2"] = ops::Parameters::view(moment2_, entry);
  }
  return moments;
}

}  // namespace headroom::train
