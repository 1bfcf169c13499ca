#pragma once

#include <cstdint>

namespace headroom {

// Makes CPU tensors come from a cache of freed blocks: fresh pages fill ten times slower than used ones.
// Linux kills a process rather than fail its allocation, so past `limit` bytes, cached blocks included, an
// allocation throws OutOfMemory. Calling it again changes the limit.
void use_caching_cpu_allocator(int64_t limit);

}  // namespace headroom
