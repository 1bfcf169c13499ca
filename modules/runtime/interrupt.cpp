#include "runtime/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>

namespace headroom {
namespace {

std::atomic<int> pending = 0;
std::atomic<time_t> first_seen = 0;

void note(int signal) {
  // A wrapper such as `timeout` passes on the signal that its process group also gets: that is one, not two.
  const time_t now = time(nullptr);
  if (pending.exchange(signal) == 0) first_seen = now;
  if (signal == SIGINT && now - first_seen > 1) _exit(128 + signal);
}

}  // namespace

void defer_interrupts() {
  struct sigaction action{};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // nohup has asked for hang-ups to be ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // Ctrl-C also ends a `tee` that reads our messages, which must not cost the save.
  std::signal(SIGPIPE, SIG_IGN);
}

int pending_interrupt() { return pending; }

void adopt_interrupt(int signal) {
  if (int none = 0; signal != 0 && pending.compare_exchange_strong(none, signal)) first_seen = time(nullptr);
}

}  // namespace headroom
