#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "ranks/children.h"
#include "ranks/host_link.h"

namespace headroom::ranks {

// What a rank's main thread is doing, for other threads to read.
struct Pulse {
  enum class Activity : uint8_t {
    other,  // it may take any time, as saving and waiting for other ranks do
    on_cpu,
    on_gpu,
  };
  std::atomic<Activity> activity = Activity::other;
  std::atomic<int64_t> changes = 0;
};

// Ends this process, naming the cause, once a rank has died or has hung for `patience` seconds. Rank 0 keeps
// in touch with each of the others, and they end when it does.
class Watch {
 public:
  // `children` is null unless this process started the others.
  Watch(const Placement& place, const Children* children, const Pulse& pulse, double patience);

  void keep_in_touch(const HostLink& link);
  // On rank 0: makes the others exit with this status, and stops watching.
  void dismiss(int status);

 private:
  void count_silence(const std::stop_token& stop);
  void lead(const HostLink& link);
  void follow(const HostLink& link, const std::stop_token& stop);
  [[noreturn]] void end(const std::string& cause, int hung_process = 0);

  static constexpr int going_on = -1;

  const Placement& place_;
  const Children* children_;
  const Pulse& pulse_;
  double patience_;
  std::atomic<int> awaited_ = -1;  // the rank whose answer is due
  std::atomic<int64_t> answers_ = 0;
  std::atomic<int> status_ = going_on;
  std::mutex ending_;
  std::jthread counter_, talker_;
};

}  // namespace headroom::ranks
