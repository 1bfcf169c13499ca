#pragma once

#include <functional>
#include <string_view>

namespace headroom::settings {

// The whole of a command's main: runs `body`, and turns what it throws into a message and an exit status.
int run_command(const std::function<void()>& body) noexcept;

// Writes to standard output at once, or throws.
void write_output(std::string_view text);

}  // namespace headroom::settings
