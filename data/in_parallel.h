#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace headroom::data {

// Calls visit(0) to visit(count - 1) on this thread and some of its own, apart from the kernels' pool.
template <class Visit>
void in_parallel(int64_t count, int64_t threads, const Visit& visit) {
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t i = next++; i < count; i = next++) visit(i);
  };
  std::vector<std::future<void>> helpers;
  for (int64_t i = 1; i < std::min(threads, count); ++i)
    helpers.push_back(std::async(std::launch::async, work));
  work();
  for (auto& helper : helpers) helper.get();
}

}  // namespace headroom::data
