#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "data/token_file.h"

namespace headroom::data {

// A folder of token files named KEY-HASH, where the hash of the contents exposes a torn file. Processes share
// it without locks: an entry appears by a rename, and a mapping outlives its entry.
class TokenCache {
 public:
  using Fill = std::function<void(File&)>;

  // Beyond `capacity` bytes, the entries used longest ago go. The newest stays whatever its size.
  explicit TokenCache(fs::path folder, int64_t capacity = int64_t{4} << 30)
      : folder_(std::move(folder)), capacity_(capacity) {}

  // The entry for `key`, which `fill` writes if there is no sound one. With an empty key nothing is kept.
  [[nodiscard]] std::shared_ptr<const TokenFile> get(const std::string& key, int32_t vocabulary,
                                                     const Fill& fill) const;

 private:
  [[nodiscard]] std::shared_ptr<const TokenFile> find(const std::string& key, int32_t vocabulary) const;
  void evict(const fs::path& spared) const;

  fs::path folder_;
  int64_t capacity_;
};

}  // namespace headroom::data
