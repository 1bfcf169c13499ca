#pragma once

#include "runtime/files.h"

namespace headroom::report {

enum class Stage : uint8_t {
  training,  // the page reloads itself
  stopped,
  scored,  // scores.json is of the present model, and is shown
};

// Writes report.html from the run's other files.
void write_page(const fs::path& run, Stage stage);

// The same for a run that an error has ended. It does not throw, which would hide that error.
void write_failure(const fs::path& run, std::string_view message);

// Keeps a sample for the page.
void add_sample(const fs::path& run, int64_t step, const std::string& text);

}  // namespace headroom::report
