#include "runtime/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "runtime/error.h"

namespace headroom {
namespace {

std::string cause() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_read(const fs::path& path) {
  throw BadInput("cannot read {}: {}", path.string(), cause());
}

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw Failure("cannot write {}: {}", path.string(), cause());
}

int open_file(const fs::path& path, File::Mode mode) {
  // Node and asyncio make a child's standard input a socket, which cannot be opened by name.
  if (mode == File::Mode::read && path == "/dev/stdin") return ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
  const int writes = O_WRONLY | O_CREAT | (mode == File::Mode::append ? O_APPEND : O_TRUNC);
  return ::open(path.c_str(), (mode == File::Mode::read ? O_RDONLY : writes) | O_CLOEXEC, 0666);
}

fs::path hidden_sibling(const fs::path& path, std::string_view suffix) {
  return path.parent_path() / fmt::format(".{}.{}", path.filename().string(), suffix);
}

// Renames, and makes the new name last.
void rename_synced(const fs::path& from, const fs::path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) fail_to_write(to);
  File(fs::absolute(to).parent_path(), File::Mode::read).sync();
}

// Removes a half-written file or folder, so that a full disk gets its space back.
struct Draft {
  fs::path path;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

}  // namespace

File::File(fs::path path, Mode mode) : path_(std::move(path)), descriptor_(open_file(path_, mode)) {
  if (descriptor_ >= 0) return;
  if (mode == Mode::read) fail_to_read(path_);
  fail_to_write(path_);
}

File::File(File&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

int64_t File::size() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail_to_read(path_);
  return status.st_size;
}

size_t File::read(void* destination, size_t bytes) {
  size_t done = 0;
  while (done < bytes) {
    const ssize_t count = ::read(descriptor_, static_cast<char*>(destination) + done, bytes - done);
    if (count < 0) fail_to_read(path_);
    if (count == 0) break;
    done += count;
  }
  return done;
}

void File::read_at(int64_t offset, void* destination, size_t bytes) const {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = ::pread(descriptor_, static_cast<char*>(destination) + done, bytes - done,
                                  offset + static_cast<int64_t>(done));
    if (count < 0) fail_to_read(path_);
    if (count == 0) throw BadInput("{} is cut short; copy or download it again", path_.string());
    done += count;
  }
}

void File::write(const void* source, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = ::write(descriptor_, static_cast<const char*>(source) + done, bytes - done);
    if (count < 0) fail_to_write(path_);
    done += count;
  }
}

void File::sync() {
  // EINVAL: this file system cannot sync a folder.
  if (::fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write(path_);
}

std::string read_file(const fs::path& path) {
  File file(path, File::Mode::read);
  const int64_t size = file.size();  // 0 for a pipe or a device
  std::string contents;
  std::vector<char> block(size_t{1} << 16);
  while (const size_t count = file.read(block.data(), block.size())) {
    if (std::max(size, std::ssize(contents)) >= int64_t{1} << 30)
      throw BadInput("{} is over 1 GiB, too large for a file of its kind", path.string());
    contents.append(block.data(), count);
  }
  return contents;
}

void write_file(const fs::path& path, std::string_view contents) {
  const Draft draft{hidden_sibling(path, fmt::format("{}.new", getpid()))};
  File file(draft.path, File::Mode::create);
  file.write(contents);
  file.sync();
  rename_synced(draft.path, path);
}

void write_folder(const fs::path& path, const std::function<void(const fs::path&)>& fill) {
  recover_folder(path);
  const Draft draft{hidden_sibling(path, "new")};
  fs::create_directories(draft.path);
  fill(draft.path);
  for (const auto& entry : fs::recursive_directory_iterator(draft.path)) File(entry, File::Mode::read).sync();
  File(draft.path, File::Mode::read).sync();

  const fs::path old = hidden_sibling(path, "old");
  if (!fs::exists(path)) {
    rename_synced(draft.path, path);
  } else if (::renameat2(AT_FDCWD, draft.path.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) {
    File(fs::absolute(path).parent_path(), File::Mode::read).sync();
  } else {  // NFS and WSL's Windows drives cannot exchange two names
    rename_synced(path, old);
    rename_synced(draft.path, path);
    fs::remove_all(old);
  }
}

void recover_folder(const fs::path& path) {
  const fs::path old = hidden_sibling(path, "old");
  if (fs::exists(old) && !fs::exists(path)) rename_synced(old, path);
  fs::remove_all(old);
  fs::remove_all(hidden_sibling(path, "new"));
}

bool is_run_folder(const fs::path& path) { return fs::exists(path / "run.toml"); }

bool has_visible_files(const fs::path& folder) {
  const auto visible = [](const fs::path& file) { return !file.filename().string().starts_with('.'); };
  return std::ranges::any_of(fs::directory_iterator(folder), visible);
}

std::string hash_file(const fs::path& path) {
  File file(path, File::Mode::read);
  std::vector<char> block(size_t{1} << 20);
  uint64_t hash = 0;
  while (const size_t count = file.read(block.data(), block.size())) {
    hash = XXH3_64bits_withSeed(block.data(), count, hash);
  }
  return fmt::format("{:016x}", hash);
}

std::string environment(const char* name, std::string_view fallback) {
  const char* value = std::getenv(name);
  return std::string(value != nullptr && *value != '\0' ? value : fallback);
}

fs::path cache_folder() {
  return environment("HEADROOM_CACHE",
                     environment("XDG_CACHE_HOME", environment("HOME", ".") + "/.cache") + "/headroom");
}

}  // namespace headroom
