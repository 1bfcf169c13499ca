#include "runtime/cpu_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "runtime/error.h"
#include "runtime/host.h"
#include "runtime/log.h"
#include "runtime/stopwatch.h"

namespace headroom {
namespace {

constexpr int64_t smallest_block = 64 << 10;  // malloc reuses smaller ones well

// Mapped pages that no tensor uses. Neighbouring runs join, so pages freed at one size serve any other.
class FreePages {
 public:
  struct Run {
    int64_t size;
    char* start;
    auto operator<=>(const Run&) const = default;
  };

  [[nodiscard]] int64_t bytes() const { return bytes_; }

  void add(Run run) {
    const auto after = by_start_.lower_bound(run.start);
    if (after != by_start_.begin()) {
      const auto [start, size] = *std::prev(after);
      if (start + size == run.start) run = {remove({size, start}).size + run.size, start};
    }
    if (after != by_start_.end() && run.start + run.size == after->first)
      run.size += remove({after->second, after->first}).size;
    by_start_.emplace(run.start, run.size);
    by_size_.insert(run);
    bytes_ += run.size;
  }

  // From the smallest run that is large enough; null if none is.
  char* take(int64_t size) {
    const auto best = by_size_.lower_bound({size, nullptr});
    if (best == by_size_.end()) return nullptr;
    const Run run = remove(*best);
    if (run.size > size) add({run.size - size, run.start + size});
    return run.start;
  }

  // The smallest runs go first, since they serve the fewest sizes.
  void unmap_down_to(int64_t bytes, int64_t page) {
    while (bytes_ > std::max<int64_t>(bytes, 0)) {
      const int64_t size = std::min(by_size_.begin()->size, (bytes_ - bytes + page - 1) / page * page);
      munmap(take(size), size);
    }
  }

 private:
  Run remove(Run run) {
    by_start_.erase(run.start);
    by_size_.erase(run);
    bytes_ -= run.size;
    return run;
  }

  std::map<char*, int64_t> by_start_;
  std::set<Run> by_size_;
  int64_t bytes_ = 0;
};

class CachingAllocator final : public c10::Allocator {
 public:
  // Never destroyed: LibTorch's own static tensors are freed after ours.
  static CachingAllocator& instance() {
    static auto& allocator = *new CachingAllocator;
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    const auto size = static_cast<int64_t>(bytes);
    void* data = size < smallest_block ? c10::alloc_cpu(bytes) : take((size + page_ - 1) / page_ * page_);
    return {data, data, raw_deleter(), c10::DeviceType::CPU};
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override {
    return [](void* data) { instance().give_back(data); };
  }

  void copy_data(void* destination, const void* source, size_t bytes) const override {
    default_copy_data(destination, source, bytes);
  }

  void set_limits(int64_t limit, int64_t process_limit) {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
    process_limit_ = process_limit;
    review_room();
  }

  int64_t beside() {
    const std::lock_guard lock(mutex_);
    return resident_beside();
  }

 private:
  // Too low while some mapped pages are untouched.
  [[nodiscard]] int64_t resident_beside() const {
    return std::max<int64_t>(0, host_memory_resident() - used_bytes_ - free_.bytes());
  }

  // The rest of the process grows, as oneDNN's generated kernels do, and other programs come and go.
  void review_room() {
    constexpr int64_t growth = 8 << 20;  // between two reviews
    room_ = std::min(limit_, std::min(process_limit_, host_memory_available()) - resident_beside() - growth);
    free_.unmap_down_to(room_ - used_bytes_, page_);
    since_review_ = {};
  }

  void* take(int64_t size) {
    const std::lock_guard lock(mutex_);
    if (since_review_.seconds() > 0.1 || used_bytes_ + size > room_) review_room();
    if (used_bytes_ + size > room_) {
      throw OutOfMemory(
          "out of memory: {} of tensors are wanted and there is room for {}; close other programs, "
          "or raise --memory",
          format_bytes(used_bytes_ + size), format_bytes(std::max<int64_t>(room_, 0)));
    }
    most_used_ = std::max(most_used_, used_bytes_ + size);
    void* data = free_.take(size);
    if (data == nullptr) {
      // Runs that are too short may idle beside the most ever used, but only so many.
      const int64_t ceiling = std::min(room_, most_used_ + most_used_ / 32 + (8 << 20));
      free_.unmap_down_to(ceiling - used_bytes_ - size, page_);
      data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (data == MAP_FAILED) throw std::bad_alloc();
      madvise(data, size, MADV_HUGEPAGE);
    }
    used_.emplace(data, size);
    used_bytes_ += size;
    return data;
  }

  void give_back(void* data) {
    const std::lock_guard lock(mutex_);
    const auto block = used_.extract(data);
    if (!block) return c10::free_cpu(data);
    free_.add({block.mapped(), static_cast<char*>(data)});
    used_bytes_ -= block.mapped();
  }

  const int64_t page_ = sysconf(_SC_PAGESIZE);
  std::mutex mutex_;
  std::unordered_map<void*, int64_t> used_;
  FreePages free_;
  int64_t used_bytes_ = 0, most_used_ = 0, limit_ = 0, process_limit_ = 0, room_ = 0;
  Stopwatch since_review_;
};

}  // namespace

void use_caching_cpu_allocator(int64_t limit, int64_t process_limit) {
  CachingAllocator::instance().set_limits(limit, process_limit);
  c10::SetCPUAllocator(&CachingAllocator::instance(), 1);
}

int64_t host_memory_beside_tensors() { return CachingAllocator::instance().beside(); }

}  // namespace headroom
