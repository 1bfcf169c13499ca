#include "train/pace.h"

#include "runtime/interrupt.h"

namespace headroom::train {

using Activity = ranks::Pulse::Activity;

void Pace::as(Activity activity, const std::function<void()>& work) {
  const struct Mark {
    ranks::Pulse& pulse;
    ~Mark() { pulse.activity = Activity::other; }
  } mark{pulse_};
  ++pulse_.changes;
  pulse_.activity = activity;
  work();
}

void Pace::load(const std::function<void()>& work) {
  const Stopwatch watch;
  as(Activity::on_cpu, work);
  loading_ += watch.seconds();
}

void Pace::compute(const std::function<void()>& work, const std::function<void()>& finish) {
  const Stopwatch watch;
  as(on_gpu_ ? Activity::on_gpu : Activity::on_cpu, [&] {
    work();
    if (gentle_ && finish) finish();
  });
  if (!gentle_) return;
  const double worked = watch.seconds(), whole = worked / duty(computing_);
  computing_ += worked;
  while (watch.seconds() < whole && pending_interrupt() == 0)
    std::this_thread::sleep_for(std::chrono::duration<double>(std::min(0.1, whole - watch.seconds())));
}

}  // namespace headroom::train
