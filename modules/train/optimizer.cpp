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
                     State& state, const ranks::Ranks& ranks)
    : kernels_(kernels),
      parameters_(parameters),
      settings_(settings),
      state_(state),
      ranks_(ranks),
      scales_(parameters.flat().copy.scalar_type() == at::kHalf),
      bounds_(parameters.split(ranks.size())),
      begin_(bounds_[ranks.rank()]),
      end_(bounds_[ranks.rank() + 1]),
      figures_(parameters.flat().value.new_zeros({2})),
      moments_(parameters, begin_, end_, state.plan.packed_moments) {
  if (settings.optimizer == "muon") muon_.emplace(kernels, parameters);
  for (const auto& entry : parameters.entries()) {
    if (entry.rate == 0) continue;
    const auto owner =
        static_cast<int>(std::ranges::upper_bound(bounds_, entry.offset) - bounds_.begin() - 1);
    for (const auto& [name, tensor] : moments_.tensors_of(entry)) stored_.push_back({name, tensor, owner});
  }
}

Optimizer::Outcome Optimizer::exchange_and_apply(double rate, const ops::Tensor& loss) const {
  const ops::Tensor& gradient = parameters_.flat().gradient;
  const ops::Tensor squared_norm = figures_.zero_().narrow(0, 1, 1);
  if (loss.defined()) figures_[0].copy_(loss);
  ranks_.reduce_parts(gradient, bounds_);
  if (begin_ < end_) kernels_.squared_norm(gradient.slice(0, begin_, end_), squared_norm);
  ranks_.sum(figures_);

  // The host reads these while the device applies the update, so a GPU never waits for the next batch.
  const ops::Tensor on_host = figures_.to(figures_.options().device(at::kCPU), /*non_blocking=*/true);
  c10::Event copied(figures_.device().type());
  if (!figures_.is_cpu())
    copied.record(c10::impl::VirtualGuardImpl(figures_.device().type()).getStream(figures_.device()));
  apply(rate, squared_norm);
  if (!figures_.is_cpu()) copied.synchronize();
  const auto* read = on_host.const_data_ptr<float>();
  const Outcome outcome{.loss = read[0], .gradient_norm = std::sqrt(double{read[1]}) / loss_scale()};
  if (muon_) apply_muon(rate, outcome.gradient_norm);
  share_weights();
  return outcome;
}

void Optimizer::share_weights() const {
  const ops::Parameter& flat = parameters_.flat();
  ranks_.share_parts(flat.value, bounds_);
  for (const auto& [begin, end] : {std::pair<int64_t, int64_t>(0, begin_), {end_, bounds_.back()}}) {
    if (begin == end) continue;
    flat.gradient.slice(0, begin, end).zero_();
    if (flat.copy.numel() > 0 && !flat.copy.is_same(flat.value))
      flat.copy.slice(0, begin, end).copy_(flat.value.slice(0, begin, end));
  }
}

Optimizer::Outcome Optimizer::step(double rate, const ops::Tensor& loss) {
  Outcome outcome{};
  try {
    outcome = exchange_and_apply(rate, loss);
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
    const int64_t begin = std::max(group.begin, begin_), end = std::min(group.end, end_);
    if (begin >= end || (muon_ && group.linear)) continue;
    const auto part = [&](const ops::Tensor& buffer) { return buffer.slice(0, begin, end); };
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
        .key = static_cast<uint32_t>(random_bits(settings_.seed, state_.applied, begin))};
    moments_.fill(call, begin, end);
    kernels_.adamw(call);
  }
}

void Optimizer::apply_muon(double rate, double gradient_norm) const {
  if (!std::isfinite(gradient_norm)) return static_cast<void>(parameters_.flat().gradient.zero_());
  const double clip = settings_.clip > 0 ? std::min(1.0, settings_.clip / (gradient_norm + 1e-6)) : 1;
  for (const auto& entry : parameters_.entries()) {
    if (!entry.spec.linear || !moments_.holds(entry)) continue;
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

void Optimizer::save(const fs::path& checkpoint, const std::function<void(size_t)>& ask) const {
  std::map<std::string, ops::Tensor> tensors = parameters_.unmerged();
  for (const Stored& stored : stored_) tensors[stored.name] = stored.tensor;
  formats::write_tensors(checkpoint / optimizer_file, tensors, [&](const ops::Tensor& tensor) {
    const auto found =
        std::ranges::find_if(stored_, [&](const Stored& stored) { return stored.tensor.is_same(tensor); });
    if (found == stored_.end() || found->owner == 0) return tensor;
    ask(found - stored_.begin());
    ranks_.broadcast(tensor, found->owner);
    return tensor;
  });
  parameters_.flat().gradient.slice(0, end_).zero_();
}

void Optimizer::hand_over(size_t index) const {
  const auto& [name, tensor, owner] = stored_.at(index);
  ranks_.broadcast(tensor, owner);
  if (owner != ranks_.rank()) tensor.zero_();
}

void Optimizer::load(const fs::path& checkpoint) const {
  const formats::TensorFiles file({checkpoint / optimizer_file});
  moments_.load(file);
  for (const auto& [name, tensor] : parameters_.unmerged()) file.read(name, tensor);
  parameters_.refresh_copies();
}

}  // namespace headroom::train
