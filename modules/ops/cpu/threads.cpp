#include "ops/cpu/threads.h"

#include <omp.h>

#include <algorithm>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace headroom::ops::cpu {
namespace {

// Softmax tails and decayed moments are subnormal, which costs an x86 core a hundred cycles each.
struct FlushSubnormals {
#ifdef __x86_64__
  static constexpr unsigned flush_results_and_inputs = 0x8040;
  unsigned before = _mm_getcsr();
  FlushSubnormals() { _mm_setcsr(before | flush_results_and_inputs); }
  ~FlushSubnormals() { _mm_setcsr(before); }
#endif
};

}  // namespace

int64_t thread_count() { return omp_get_max_threads(); }

void parallel_tasks(int64_t count, c10::function_ref<void(int64_t)> run) {
  std::exception_ptr failure;
#pragma omp parallel if (count > 1)
  {
    [[maybe_unused]] const FlushSubnormals flush;
#pragma omp for schedule(dynamic) nowait
    for (int64_t task = 0; task < count; ++task) {
      try {
        run(task);
      } catch (...) {
#pragma omp critical
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

int64_t part_count(int64_t count, int64_t size) {
  constexpr int64_t worth_a_thread = 16384;
  return std::max<int64_t>(1, std::min({thread_count(), count, count * size / worth_a_thread}));
}

void parallel_parts(int64_t count, int64_t size, c10::function_ref<void(int64_t, int64_t, int64_t)> run) {
  const int64_t parts = part_count(count, size);
  parallel_tasks(parts, [&](int64_t part) { run(part, count * part / parts, count * (part + 1) / parts); });
}

void* Scratch::reserve(size_t bytes) {
  const size_t lines = bytes / sizeof(Line) + 1;
  if (lines > capacity_) {
    lines_ = std::make_unique<Line[]>(lines);
    capacity_ = lines;
  }
  return lines_.get();
}

}  // namespace headroom::ops::cpu
