#include "train/replica.h"

#include "runtime/interrupt.h"
#include "runtime/log.h"

namespace headroom::train {

Replica::Replica(Task& task, const ops::Kernels& kernels, const TrainSettings& settings,
                 const Machine& machine, State& state, Ladder& ladder, ranks::Ranks& ranks)
    : task_(task),
      settings_(settings),
      state_(state),
      ladder_(ladder),
      ranks_(ranks),
      pace_(ranks.pulse(), machine.device.is_cuda()),
      passes_(task, kernels, machine, state.plan, settings.seed, pace_, {ranks.rank(), ranks.size()}),
      optimizer_(kernels, task.parameters(), settings, state, ranks) {}

void Replica::follow() {
  start_logging_as_rank();
  defer_interrupts();
  while (true) {
    const auto [order, argument, timing] = meet();
    if (order == Order::accumulate) accumulate(static_cast<int64_t>(argument));
    if (order == Order::apply) optimizer_.step(argument, loss_);
    if (order == Order::validate) validate_share();
    if (order == Order::add_up) add_up();
    if (order == Order::hand_over) optimizer_.hand_over(static_cast<size_t>(argument));
    if (order == Order::take_weights) take_weights();
  }
}

// The others give 0 for what only rank 0 knows, so one maximum carries everything.
Replica::Message Replica::meet(Order order, double argument) {
  auto numbers = std::to_array<double>(
      {static_cast<double>(order), argument, ranks_.rank() == 0 && settings_.gentle ? 1.0 : 0.0,
       static_cast<double>(pending_interrupt()), busy_seconds_, -busy_seconds_, loading_seconds_});
  ranks_.maximum(numbers);
  const auto [given, value, gentle, signal, slowest, minus_fastest, loading] = numbers;
  pace_.set_gentle(gentle != 0);
  adopt_interrupt(static_cast<int>(signal));
  return {static_cast<Order>(given), value, {slowest, -minus_fastest, loading}};
}

void Replica::attempt(std::string_view doing, const std::function<void()>& work) {
  ladder_.attempt(doing, work, [&] {
    next_ = {};  // which waits for the loader
    task_.parameters().flat().gradient.zero_();
  });
}

Replica::Result Replica::update(double rate) {
  meet(Order::accumulate, static_cast<double>(state_.step));
  accumulate(state_.step);
  const Timing timing = meet(Order::apply, rate).timing;
  return {optimizer_.step(rate, loss_), items_, timing};
}

void Replica::accumulate(int64_t update) {
  const Stopwatch watch;
  pace_.take_seconds_loading();
  attempt("training", [&] {
    Update loaded;
    pace_.load([&] { loaded = next_.valid() ? next_.get() : passes_.load(update); });
    next_ = std::async(std::launch::async, &Passes::load, &passes_, update + 1);
    items_ = loaded.count;
    loss_ = passes_.accumulate(std::move(loaded), optimizer_.loss_scale());
    // Waiting here, and not in the exchange, shows which GPU is slow or hung.
    if (ranks_.size() > 1 && loss_.defined()) pace_.compute([&] { loss_.item(); });
  });
  busy_seconds_ = watch.seconds();
  loading_seconds_ = pace_.take_seconds_loading();
}

std::optional<Score> Replica::validate() {
  meet(Order::validate);
  validate_share();
  meet(Order::add_up);
  return add_up();
}

void Replica::validate_share() {
  attempt("validating", [&] { statistics_ = passes_.validate().value_or(Statistics()); });
}

std::optional<Score> Replica::add_up() {
  // A signal may come to one rank at any moment, so they agree here on whether one has.
  std::array facts{static_cast<double>(statistics_.size()), static_cast<double>(pending_interrupt())};
  ranks_.maximum(facts);
  adopt_interrupt(static_cast<int>(facts[1]));
  if (facts[1] != 0) return {};
  statistics_.resize(static_cast<size_t>(facts[0]));
  ranks_.sum(statistics_);
  return passes_.score(state_.step, statistics_);
}

void Replica::save_optimizer(const fs::path& checkpoint) {
  optimizer_.save(checkpoint, [&](size_t index) { meet(Order::hand_over, static_cast<double>(index)); });
}

void Replica::share_weights() {
  meet(Order::take_weights);
  take_weights();
}

void Replica::take_weights() {
  ranks_.broadcast(task_.parameters().flat().value, 0);
  if (ranks_.rank() > 0) task_.parameters().refresh_copies();
}

std::string Replica::sample() {
  std::string text;
  attempt("sampling", [&] { text = passes_.sample(); });
  return text;
}

}  // namespace headroom::train
