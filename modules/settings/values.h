#pragma once

// An option's value to and from text.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "settings/options.h"

namespace headroom::settings {

// Checks `words` (one, unless the target is a list) and stores them. `origin` names the option in an error.
void store(const Options::Entry& entry, const std::vector<std::string>& words, std::string_view origin);

// As a TOML value; nothing if it is unset.
std::optional<std::string> to_toml(const Options::Entry& entry);

// The candidate that is fewest edits from `word`.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace headroom::settings
