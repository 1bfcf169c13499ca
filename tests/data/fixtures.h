#pragma once

#include <string>
#include <utility>
#include <vector>

#include "data/byte_bpe.h"
#include "tests/support.h"

namespace headroom::data {

using Merges = std::vector<std::pair<std::string, std::string>>;

class DataTest : public FolderTest {
 protected:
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
};

}  // namespace headroom::data
