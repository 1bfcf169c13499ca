#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace headroom {

namespace fs = std::filesystem;

// An open file. Every failure names the file and the cause: BadInput when reading, Failure when writing.
class File {
 public:
  enum class Mode : uint8_t { read, create, append };

  File(fs::path path, Mode mode);
  File(File&& other) noexcept;
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] int64_t size() const;

  // Reads on from the last call, and returns fewer than `bytes` only at the end.
  size_t read(void* destination, size_t bytes);
  // Reads exactly `bytes`; a shorter file is an error.
  void read_at(int64_t offset, void* destination, size_t bytes) const;
  void write(const void* source, size_t bytes);
  void write(std::string_view text) { write(text.data(), text.size()); }
  void sync();

 private:
  fs::path path_;
  int descriptor_;
};

// For small files: one of 1 GiB is a BadInput.
std::string read_file(const fs::path& path);

// Writes and syncs `path`. A reader, or a crash, sees the old contents or the new, whole.
void write_file(const fs::path& path, std::string_view contents);

// The same for a folder, which `fill` writes under a temporary name. One writer at a time.
void write_folder(const fs::path& path, const std::function<void(const fs::path&)>& fill);

// Mends what a crash in the middle of write_folder(path) left.
void recover_folder(const fs::path& path);

bool is_run_folder(const fs::path& path);
bool has_visible_files(const fs::path& folder);

// A 64-bit hash of the contents, in hexadecimal.
std::string hash_file(const fs::path& path);

// $HEADROOM_CACHE, else $XDG_CACHE_HOME/headroom, else ~/.cache/headroom. It may not exist yet.
fs::path cache_folder();

// An environment variable, or `fallback` if it is unset or empty.
std::string environment(const char* name, std::string_view fallback = "");

}  // namespace headroom
