// inputs/PARSER/ holds the fuzzer's seeds and its findings. A file named bad-* must be refused, and any other
// read.

#include "parsers.h"
#include "tests/support.h"

namespace headroom::fuzz {
namespace {

using FuzzInputs = FolderTest;

TEST_F(FuzzInputs, AreReadOrRefusedAsTheirNamesSay) {
  for (const auto& [name, parser] : parsers()) {
    int count = 0;
    for (const fs::path& file : fs::directory_iterator(fs::path(HEADROOM_FUZZ_INPUTS) / name)) {
      SCOPED_TRACE(file.string());
      const fs::path folder = path(name + std::to_string(++count));
      fs::create_directory(folder);
      if (file.filename().string().starts_with("bad-")) {
        EXPECT_THROW(parser(read_file(file), folder), BadInput);
      } else {
        EXPECT_NO_THROW(parser(read_file(file), folder));
      }
    }
    EXPECT_GT(count, 0) << name;
  }
}

}  // namespace
}  // namespace headroom::fuzz
