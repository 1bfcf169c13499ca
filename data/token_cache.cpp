#include "data/token_cache.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "data/draft_file.h"
#include "runtime/error.h"

namespace headroom::data {
namespace {

constexpr int max_entries = 256;
constexpr std::chrono::hours draft_lifetime{24};  // a draft untouched for longer is a killed process's

fs::file_time_type now() { return fs::file_time_type::clock::now(); }

}  // namespace

std::shared_ptr<const TokenFile> TokenCache::get(const std::string& key, int32_t vocabulary,
                                                 const Fill& fill) const {
  if (auto found = find(key, vocabulary)) return found;

  std::error_code reported_below;
  fs::create_directories(folder_, reported_below);
  if (access(folder_.c_str(), W_OK) != 0) {
    throw Failure("cannot write to {}; set HEADROOM_CACHE to a folder that can hold the tokens",
                  folder_.string());
  }
  const DraftFile draft(folder_);
  File file(draft.path(), File::Mode::create);
  fill(file);
  auto tokens = std::make_shared<const TokenFile>(draft.path(), vocabulary);
  if (!key.empty()) {
    const fs::path entry = folder_ / (key + "-" + tokens->hash());
    fs::rename(draft.path(), entry);
    evict(entry);
  }
  return tokens;
}

std::shared_ptr<const TokenFile> TokenCache::find(const std::string& key, int32_t vocabulary) const {
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(folder_, ignored)) {
    const std::string name = entry.filename();
    if (!name.starts_with(key + "-")) continue;
    try {
      auto tokens = std::make_shared<const TokenFile>(entry, vocabulary);
      if (!name.ends_with("-" + tokens->hash())) continue;
      fs::last_write_time(entry, now(), ignored);
      return tokens;
    } catch (const Error&) {
      continue;  // it is empty, or another process has just evicted it
    }
  }
  return nullptr;
}

void TokenCache::evict(const fs::path& spared) const {
  struct Entry {
    fs::file_time_type used;
    int64_t bytes;
    fs::path path;
  };
  std::error_code vanished;  // other processes evict too
  std::vector<Entry> entries;
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    const auto bytes = static_cast<int64_t>(fs::file_size(path, vanished));
    const fs::file_time_type used =
        path == spared ? fs::file_time_type::max() : fs::last_write_time(path, vanished);
    if (vanished) continue;
    if (path.extension() != ".draft") {
      entries.push_back({used, bytes, path});
    } else if (used < now() - draft_lifetime) {
      fs::remove(path, vanished);
    }
  }
  std::ranges::sort(entries, std::greater{}, &Entry::used);
  int64_t total = 0;
  int count = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if ((++count > max_entries || total > capacity_) && entry.path != spared)
      fs::remove(entry.path, vanished);
  }
}

}  // namespace headroom::data
