#include "ranks/watch.h"

#include <csignal>
#include <ctime>

#include "runtime/log.h"

namespace headroom::ranks {
namespace {

constexpr std::chrono::duration<double> tick(0.1);

// How long a count has stood still. It adds ticks and reads no clock, so Ctrl-Z and sleep do not count.
struct Stillness {
  int64_t last = 0;
  double seconds = 0;

  double after_tick(int64_t count, bool excused) {
    return seconds = std::exchange(last, count) != count || excused ? 0 : seconds + tick.count();
  }
};

}  // namespace

Watch::Watch(const Placement& place, const Children* children, const Pulse& pulse, double patience)
    : place_(place),
      children_(children),
      pulse_(pulse),
      patience_(patience),
      counter_([this](const std::stop_token& stop) { count_silence(stop); }) {}

void Watch::keep_in_touch(const HostLink& link) {
  talker_ = std::jthread([this, &link](const std::stop_token& stop) {
    try {
      place_.rank == 0 ? lead(link) : follow(link, stop);
    } catch (const std::exception&) {
      // Where one process started the others, Linux tells more than a closed connection does.
      if (!place_.by_torchrun) std::this_thread::sleep_for(10 * tick);
      if (status_ == going_on)
        end(fmt::format("rank {} has ended; its own messages may say why", awaited_.load()));
    }
  });
}

void Watch::dismiss(int status) {
  status_ = status;
  if (talker_.joinable()) talker_.join();
}

void Watch::count_silence(const std::stop_token& stop) {
  Stillness others, own;
  std::clock_t used = std::clock();
  while (!stop.stop_requested()) {
    std::this_thread::sleep_for(tick);
    if (children_ != nullptr) {
      if (const auto ended = children_->find_ended(); ended && status_ == going_on) end(*ended);
    }
    // Rank 0 is silent while it waits for a third, and must be the first to give up.
    const double silence = others.after_tick(answers_, awaited_ < 0);
    if (silence > patience_ * (place_.rank == 0 ? 1 : 1.25))
      end(fmt::format("rank {} hangs: it has not answered for {:.0f} s", awaited_.load(), silence),
          place_.parent);

    // A pass on the CPU may be long, but uses the CPU. One on a GPU is short, and a hung one spins.
    const std::clock_t before = std::exchange(used, std::clock());
    const bool works = static_cast<double>(used - before) > 0.03 * tick.count() * CLOCKS_PER_SEC;
    const Pulse::Activity activity = pulse_.activity;
    if (own.after_tick(pulse_.changes, activity == Pulse::Activity::other ||
                                           (activity == Pulse::Activity::on_cpu && works)) > patience_) {
      end(fmt::format("rank {} hangs: its {} has done nothing for {:.0f} s", place_.rank,
                      activity == Pulse::Activity::on_gpu ? "GPU" : "loading or computing", own.seconds));
    }
  }
}

void Watch::lead(const HostLink& link) {
  for (int status = going_on; status == going_on;) {
    std::this_thread::sleep_for(tick);
    status = status_;
    for (int rank = 1; rank < place_.size; ++rank, ++answers_) {
      awaited_ = rank;
      link.tell(rank, status);
      if (status == going_on) static_cast<void>(link.hear(rank));
    }
  }
  awaited_ = -1;
}

void Watch::follow(const HostLink& link, const std::stop_token& stop) {
  for (awaited_ = 0; !stop.stop_requested(); ++answers_) {
    if (const int status = link.hear(0); status != going_on) std::_Exit(status);
    link.tell(0, going_on);
  }
}

void Watch::end(const std::string& cause, int hung_process) {
  ending_.lock();
  log_always(
      fmt::format("error: {}. All ranks stop; the same command goes on from the last checkpoint", cause));
  if (hung_process != 0) kill(hung_process, SIGKILL);
  std::quick_exit(1);
}

}  // namespace headroom::ranks
