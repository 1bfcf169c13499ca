// libFuzzer's entry. scripts/fuzz names the parser, and a folder for its files.

#include "parsers.h"
#include "runtime/error.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  using namespace headroom;
  static const fuzz::Parser parser = fuzz::parsers().at(environment("HEADROOM_FUZZ_PARSER"));
  static const fs::path folder = environment("HEADROOM_FUZZ_FOLDER");
  for (const fs::path& file : fs::directory_iterator(folder)) fs::remove(file);
  try {
    parser({reinterpret_cast<const char*>(bytes), size}, folder);
  } catch (const BadInput&) {
    return 0;
  }
  return 0;
}
