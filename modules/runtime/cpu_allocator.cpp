#include "runtime/cpu_allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>

#include <bit>
#include <map>
#include <mutex>
#include <unordered_map>

#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom {
namespace {

constexpr size_t smallest_block = size_t{64} << 10;  // malloc reuses smaller ones well

// Eight sizes to each doubling, so that ragged batches reuse each other's blocks. Untouched pages cost
// nothing, but they count towards the limit, so the very large blocks are not rounded far.
size_t block_size(size_t bytes) {
  const size_t step = std::min(std::bit_floor(bytes) / 8, size_t{2} << 20);
  return (bytes + step - 1) / step * step;
}

class CachingAllocator final : public c10::Allocator {
 public:
  // Never destroyed: LibTorch's own static tensors are freed after ours.
  static CachingAllocator& instance() {
    static auto& allocator = *new CachingAllocator;
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    void* data = bytes < smallest_block ? c10::alloc_cpu(bytes) : take(block_size(bytes));
    return {data, data, raw_deleter(), c10::DeviceType::CPU};
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override {
    return [](void* data) { instance().give_back(data); };
  }

  void copy_data(void* destination, const void* source, size_t bytes) const override {
    default_copy_data(destination, source, bytes);
  }

  void set_limit(size_t limit) {
    const std::lock_guard lock(mutex_);
    limit_ = limit;
  }

 private:
  void* take(size_t size) {
    const std::lock_guard lock(mutex_);
    if (used_bytes_ + size > limit_) {
      throw OutOfMemory(
          "out of memory: {} of tensors are wanted and there is room for {}; close other programs, "
          "or raise --memory",
          format_bytes(used_bytes_ + size), format_bytes(limit_));
    }
    void* data = nullptr;
    // The last one freed is the likeliest to be in the CPU's cache.
    if (auto [first, end] = cached_.equal_range(size); first != end) {
      data = cached_.extract(--end).mapped();
      cached_bytes_ -= size;
    } else {
      // Blocks of other sizes may idle beside the most ever used, but only so many.
      most_used_ = std::max(most_used_, used_bytes_ + size);
      shrink_to(std::min(limit_, most_used_ + most_used_ / 8 + (size_t{64} << 20)) - used_bytes_ - size);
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
    cached_.emplace(block.mapped(), data);
    used_bytes_ -= block.mapped();
    cached_bytes_ += block.mapped();
  }

  void shrink_to(size_t bytes) {
    while (cached_bytes_ > bytes) {
      const auto block = cached_.extract(std::prev(cached_.end()));
      munmap(block.mapped(), block.key());
      cached_bytes_ -= block.key();
    }
  }

  std::mutex mutex_;
  std::unordered_map<void*, size_t> used_;
  std::multimap<size_t, void*> cached_;
  size_t used_bytes_ = 0, cached_bytes_ = 0, most_used_ = 0, limit_ = 0;
};

}  // namespace

void use_caching_cpu_allocator(int64_t limit) {
  CachingAllocator::instance().set_limit(std::max<int64_t>(limit, 0));
  c10::SetCPUAllocator(&CachingAllocator::instance(), 1);
}

}  // namespace headroom
