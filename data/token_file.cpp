#include "data/token_file.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "runtime/error.h"

namespace headroom::data {
namespace {

bool fits_16_bits(int32_t vocabulary) { return vocabulary <= 1 << 16; }

template <class Id>
std::string bytes_of(std::span<const Id> ids) {
  return {reinterpret_cast<const char*>(ids.data()), ids.size_bytes()};
}

}  // namespace

std::string TokenFile::pack(std::span<const int32_t> ids, int32_t vocabulary) {
  if (!fits_16_bits(vocabulary)) return bytes_of(ids);
  return bytes_of<uint16_t>(std::vector<uint16_t>(ids.begin(), ids.end()));
}

TokenFile::TokenFile(const fs::path& path, int32_t vocabulary)
    : narrow_(fits_16_bits(vocabulary)), hash_(hash_file(path)) {
  const File file(path, File::Mode::read);
  bytes_ = file.size();
  mapping_ = mmap(nullptr, bytes_, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (mapping_ == MAP_FAILED) {
    throw Failure("cannot map {}: {}", path.string(), std::generic_category().message(errno));
  }
}

TokenFile::~TokenFile() { munmap(mapping_, bytes_); }

void TokenFile::copy(int64_t start, std::span<int32_t> out) const {
  if (start < 0 || start > size() - std::ssize(out)) {
    throw Failure("cannot copy {} tokens from position {} of {}", out.size(), start, size());
  }
  if (narrow_) {
    std::copy_n(static_cast<const uint16_t*>(mapping_) + start, out.size(), out.begin());
  } else {
    std::copy_n(static_cast<const int32_t*>(mapping_) + start, out.size(), out.begin());
  }
}

void TokenFile::release() const { madvise(mapping_, bytes_, MADV_DONTNEED); }

}  // namespace headroom::data
