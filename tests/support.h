#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>

#include "runtime/error.h"
#include "runtime/files.h"

namespace headroom {

// Gives each test a folder of its own, which also holds the cache.
class FolderTest : public testing::Test {
 protected:
  FolderTest() {
    std::string name = fs::temp_directory_path() / "headroom-test-XXXXXX";
    folder_ = mkdtemp(name.data());
    setenv("HEADROOM_CACHE", path(".cache").c_str(), 1);
  }
  ~FolderTest() override { fs::remove_all(folder_); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }

  std::string write(const std::string& name, std::string_view contents) {
    fs::create_directories((folder_ / name).parent_path());
    std::ofstream(path(name), std::ios::binary) << contents;
    return path(name);
  }

 private:
  fs::path folder_;
};

// Whether `action` throws an error of this kind whose message has `words` in it.
template <class Kind = BadInput, class Action>
testing::AssertionResult refuses(const Action& action, std::string_view words) {
  try {
    action();
  } catch (const Kind& error) {
    if (std::string_view(error.what()).contains(words)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message was: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace headroom
