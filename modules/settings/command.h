#pragma once

#include <functional>

namespace headroom::settings {

// The whole of a command's main: runs `body`, and turns what it throws into a message and an exit status.
int run_command(const std::function<void()>& body) noexcept;

}  // namespace headroom::settings
