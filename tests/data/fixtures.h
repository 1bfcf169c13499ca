#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "data/byte_bpe.h"
#include "runtime/error.h"

namespace headroom::data {

using Merges = std::vector<std::pair<std::string, std::string>>;

// Gives each test a folder of its own, which also holds the cache.
class FolderTest : public testing::Test {
 protected:
  FolderTest() {
    std::string name = fs::temp_directory_path() / "headroom-data-XXXXXX";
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

  // Writes vocab.json and merges.txt. A byte's id is its value, merge i makes id 256 + i, and the end-of-text
  // token comes next. Merges are spelled as in the files, with "Ġ" for a blank.
  std::string write_model(const std::string& name, const Merges& merges) {
    std::string vocabulary = "{";
    for (int byte = 0; byte < 256; ++byte) {
      const int letter = byte <= 32                   ? byte + 256
                         : byte >= 127 && byte <= 160 ? byte + 162
                         : byte == 173                ? 323
                                                      : byte;
      vocabulary += fmt::format(R"("\u{:04x}": {},)", letter, byte);
    }
    std::string lines = "#version: 0.2\n";
    int id = 256;
    for (const auto& [left, right] : merges) {
      vocabulary += fmt::format(R"("{}{}": {},)", left, right, id++);
      lines += fmt::format("{} {}\n", left, right);
    }
    write(name + "/vocab.json", vocabulary + fmt::format(R"("<|endoftext|>": {}}})", id));
    write(name + "/merges.txt", lines);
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
    if (std::string_view(error.what()).find(words) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message was: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace headroom::data
