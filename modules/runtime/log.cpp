#include "runtime/log.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <optional>

#include "runtime/placement.h"
#include "runtime/stopwatch.h"

namespace headroom {
namespace {

std::atomic<bool> status_on_screen = false, names_rank = false;
std::optional<Stopwatch> since_status;

void write_error(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

void clear_status() {
  if (status_on_screen.exchange(false)) write_error("\r\033[K");
}

void log_always(std::string_view line) {
  clear_status();
  const int rank = placement().rank;
  write_error(rank == 0 ? fmt::format("{}\n", line) : fmt::format("rank {}: {}\n", rank, line));
}

void log_line(std::string_view line) {
  if (placement().rank == 0 || names_rank) log_always(line);
}

void start_logging_as_rank() { names_rank = true; }

void show_status(std::string_view line) {
  if (placement().rank > 0) return;
  const bool terminal = isatty(STDERR_FILENO) != 0;
  if (since_status && since_status->seconds() < (terminal ? 0.1 : 10.0)) return;
  since_status.emplace();
  if (!terminal) return log_line(line);
  // A line that wraps cannot be rewritten.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    line = line.substr(0, window.ws_col - 1U);
  }
  write_error(fmt::format("\r{}\033[K", line));
  status_on_screen = true;
}

std::string format_count(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string format_bytes(int64_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  if (mebibytes < 1) return fmt::format("{} bytes", format_count(bytes));
  return mebibytes < 1000 ? fmt::format("{:.0f} MiB", mebibytes)
                          : fmt::format("{:.1f} GiB", mebibytes / 1024);
}

std::string format_seconds(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

}  // namespace headroom
