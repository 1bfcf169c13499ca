#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace headroom {

// A failure whose message is written for the user. A command prints it and exits with `status()`.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  Error(int status, fmt::format_string<Args...> text, Args&&... args)
      : std::runtime_error(fmt::format(text, std::forward<Args>(args)...)), status_(status) {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

template <int Status>
struct ErrorWithStatus : Error {
  template <class... Args>
  explicit ErrorWithStatus(fmt::format_string<Args...> text, Args&&... args)
      : Error(Status, text, std::forward<Args>(args)...) {}
};

using Failure = ErrorWithStatus<1>;      // the machine, the network or the run went wrong
using BadInput = ErrorWithStatus<2>;     // a file or a setting is wrong
using OutOfMemory = ErrorWithStatus<3>;  // the job does not fit

// Whether an allocation has failed: ours, LibTorch's or CUDA's.
bool is_out_of_memory(const std::exception& error);

// Without LibTorch's stack trace.
const char* message_of(const std::exception& error);

}  // namespace headroom
