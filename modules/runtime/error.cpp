#include "runtime/error.h"

#include <c10/util/Exception.h>

namespace headroom {

bool is_out_of_memory(const std::exception& error) {
  if (dynamic_cast<const Error*>(&error) != nullptr)
    return dynamic_cast<const OutOfMemory*>(&error) != nullptr;
  // CUDA, its libraries and LibTorch's small blocks have no type of their own for this.
  const std::string_view text = error.what();
  const auto says = [&](std::string_view words) { return text.contains(words); };
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr || says("out of memory") ||
         says("ALLOC_FAILED") || says("can't allocate memory");
}

const char* message_of(const std::exception& error) {
  const auto* theirs = dynamic_cast<const c10::Error*>(&error);
  return theirs != nullptr ? theirs->what_without_backtrace() : error.what();
}

}  // namespace headroom
