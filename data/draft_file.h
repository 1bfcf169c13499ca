#pragma once

#include <fmt/format.h>

#include <random>

#include "runtime/files.h"

namespace headroom::data {

// A name in `folder` that no other process uses. Whatever still has it is removed with this object.
class DraftFile {
 public:
  explicit DraftFile(const fs::path& folder) {
    std::random_device random;
    path_ = folder / fmt::format(".{:08x}{:08x}.draft", random(), random());
  }
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile() {
    std::error_code ignored;
    fs::remove(path_, ignored);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace headroom::data
