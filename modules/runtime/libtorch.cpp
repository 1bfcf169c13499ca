#include "runtime/libtorch.h"

#include <c10/core/CPUAllocator.h>
#include <dlfcn.h>
#include <torch/version.h>

#include "runtime/error.h"
#include "runtime/files.h"

namespace headroom {
namespace {

fs::path wheel_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&c10::GetCPUAllocator), &library);
  return fs::absolute(library.dli_fname).parent_path().parent_path().lexically_normal();
}

}  // namespace

std::string libtorch_version() {
  constexpr std::string_view key = "__version__ = '";
  const std::string text = read_file(wheel_folder() / "version.py");
  const size_t start = text.find(key) + key.size();
  return text.substr(start, text.find('\'', start) - start);
}

void check_libtorch() {
  const std::string loaded = libtorch_version();
  if (loaded.starts_with(fmt::format("{}.{}.", TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR))) return;
  throw Failure(
      "this Headroom was built for torch {0}, but {1} holds {2}. Install torch=={0} there, or build Headroom "
      "again",
      TORCH_VERSION, wheel_folder().string(), loaded);
}

}  // namespace headroom
