#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "runtime/files.h"

namespace headroom::data {

// A memory-mapped file of nothing but ids, 16 bits each if the vocabulary allows, else 32. It stays readable
// after the file is renamed or removed.
class TokenFile {
 public:
  // Mapped pages count as the process's memory, so readers of a file of more ids than this release them as
  // they go.
  static constexpr int64_t resident_ids = int64_t{1} << 23;

  static std::string pack(std::span<const int32_t> ids, int32_t vocabulary);

  TokenFile(const fs::path& path, int32_t vocabulary);
  TokenFile(const TokenFile&) = delete;
  TokenFile& operator=(const TokenFile&) = delete;
  ~TokenFile();

  [[nodiscard]] int64_t size() const { return bytes_ / (narrow_ ? 2 : 4); }
  [[nodiscard]] const std::string& hash() const { return hash_; }
  void copy(int64_t start, std::span<int32_t> out) const;
  // Takes the pages read so far out of this process's resident memory. They stay in the system's cache.
  void release() const;

 private:
  bool narrow_;
  std::string hash_;
  int64_t bytes_ = 0;
  void* mapping_ = nullptr;
};

}  // namespace headroom::data
