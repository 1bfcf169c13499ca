#pragma once

#include <c10/util/FunctionRef.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace headroom::ops::cpu {

int64_t thread_count();

// Runs tasks 0 to count - 1 on whichever thread is free, with subnormal numbers flushed to zero.
void parallel_tasks(int64_t count, c10::function_ref<void(int64_t task)> run);

// How many parts are worth making of `count` items that each touch `size` numbers. At most one a thread.
int64_t part_count(int64_t count, int64_t size);

// Cuts 0 to count - 1 into part_count(count, size) even ranges, the same on every call.
void parallel_parts(int64_t count, int64_t size,
                    c10::function_ref<void(int64_t part, int64_t begin, int64_t end)> run);

// Working memory that grows to the largest request. Its contents do not survive growth.
class Scratch {
 public:
  template <class T>
  T* get(int64_t count) {
    return static_cast<T*>(reserve(count * sizeof(T)));
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  void* reserve(size_t bytes);

  std::unique_ptr<Line[]> lines_;
  size_t capacity_ = 0;
};

}  // namespace headroom::ops::cpu
