#include "settings/command.h"

#include <csignal>
#include <cstdio>

#include "runtime/error.h"
#include "runtime/log.h"
#include "settings/options.h"

namespace headroom::settings {
namespace {

int report(int status, const char* message) {
  // An interruption is no error.
  log_always(fmt::format("{}{}", status > 128 ? "" : "error: ", message));
  return status;
}

}  // namespace

void write_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Failure("cannot write to standard output");
  }
}

int run_command(const std::function<void()>& body) noexcept {
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then reads as a failed write
  std::signal(SIGCHLD, SIG_DFL);  // if a parent has left it ignored, no child could be waited for
  try {
    body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      return report(1, "cannot write to standard output");
    return 0;
  } catch (const Answered&) {
    return 0;
  } catch (const Error& error) {
    return report(error.status(), error.what());
  } catch (const std::exception& error) {
    if (is_out_of_memory(error))
      return report(3, "out of memory; close other programs, or give a lower --memory");
    return report(1, message_of(error));
  }
}

}  // namespace headroom::settings
