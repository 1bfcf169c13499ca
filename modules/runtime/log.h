#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace headroom {

// Writes a line to standard error, above the status line if there is one.
// A rank other than 0 would repeat what rank 0 says, so it is silent until start_logging_as_rank.
void log_line(std::string_view line);
void start_logging_as_rank();
// On any rank: for errors.
void log_always(std::string_view line);

template <class... Args>
void log(fmt::format_string<Args...> text, Args&&... args) {
  log_line(fmt::format(text, std::forward<Args>(args)...));
}

// Shows passing state. A terminal gets one line, rewritten in place; a file gets a plain line now and then.
void show_status(std::string_view line);
void clear_status();

std::string format_count(int64_t count);     // 338,025
std::string format_bytes(int64_t bytes);     // 2.6 GiB
std::string format_seconds(double seconds);  // 3m 20s

}  // namespace headroom
