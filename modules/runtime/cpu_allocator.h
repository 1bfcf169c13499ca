#pragma once

#include <cstdint>

namespace headroom {

// Makes CPU tensors come from a cache of freed pages: fresh ones fill ten times slower than used ones.
// Linux kills a process rather than fail its allocation, so an allocation throws OutOfMemory if tensors would
// pass `limit` bytes, cached pages included, or the whole process would pass `process_limit` or what the host
// has left. Calling it again changes the limits.
void use_caching_cpu_allocator(int64_t limit, int64_t process_limit = INT64_MAX);

// What this process holds beside the allocator's pages.
int64_t host_memory_beside_tensors();

}  // namespace headroom
