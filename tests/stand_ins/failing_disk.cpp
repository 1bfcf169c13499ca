// For LD_PRELOAD. It counts the calls that change the folder STAND_IN_FOLDER, and spoils number STAND_IN_CALL
// as STAND_IN_FAULT says. Of a file's writes only the first two count.

#include <dlfcn.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <map>
#include <mutex>

#include "tests/stand_ins/setting.h"

namespace {

enum class Fault : uint8_t { full_from_then_on, fails_once, kills };

std::string path_of(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

// `takes_room` is false for a call that a full disk allows.
bool spoilt(const std::string& path, bool takes_room = true) {
  static std::atomic<long long> calls = 0;
  static const long long chosen = setting("CALL", 0);
  static const auto fault = static_cast<Fault>(setting("FAULT", 0));
  if (!std::filesystem::absolute(path.empty() ? "/" : path)
           .string()
           .starts_with(std::getenv("STAND_IN_FOLDER")))
    return false;
  const long long call = ++calls;
  if (call == chosen) std::fputs("the stand-in's fault\n", stderr);
  if (call == chosen && fault == Fault::kills) std::_Exit(137);
  errno = fault == Fault::fails_once ? EIO : ENOSPC;
  return fault == Fault::fails_once ? call == chosen : call >= chosen && takes_room;
}

bool is_early_write(const std::string& path) {
  static std::mutex mutex;
  static auto& writes = *new std::map<std::string, int>;
  const std::lock_guard lock(mutex);
  return ++writes[path] <= 2;
}

template <class Result = int, class... Args>
Result real(const char* name, Args... args) {
  return reinterpret_cast<Result (*)(Args...)>(dlsym(RTLD_NEXT, name))(args...);
}

}  // namespace

// Named by labels, since the C library's headers declare these with other parameter names.
#define STAND_IN(name) __asm__(#name)
ssize_t own_write(int descriptor, const void* data, size_t size) STAND_IN(write);
int own_fsync(int descriptor) STAND_IN(fsync);
int own_open(const char* path, int flags, mode_t mode) STAND_IN(open);
int own_mkdir(const char* path, mode_t mode) STAND_IN(mkdir);
int own_rename(const char* from, const char* to) STAND_IN(rename);
int own_renameat2(int here, const char* from, int there, const char* to, unsigned flags) STAND_IN(renameat2);
int own_unlinkat(int folder, const char* name, int flags) STAND_IN(unlinkat);

ssize_t own_write(int descriptor, const void* data, size_t size) {
  const std::string path = path_of(descriptor);
  if (!is_early_write(path) || !spoilt(path)) return real<ssize_t>("write", descriptor, data, size);
  const int cause = errno;
  real<ssize_t>("write", descriptor, data, size / 2);
  errno = cause;
  return -1;
}
int own_fsync(int descriptor) { return spoilt(path_of(descriptor)) ? -1 : real("fsync", descriptor); }
int own_open(const char* path, int flags, mode_t mode) {
  constexpr int access_bits = 3;  // all clear for reading
  return (flags & access_bits) != 0 && spoilt(path) ? -1 : real("open", path, flags, mode);
}
int own_mkdir(const char* path, mode_t mode) { return spoilt(path) ? -1 : real("mkdir", path, mode); }
int own_rename(const char* from, const char* to) { return spoilt(to) ? -1 : real("rename", from, to); }
int own_renameat2(int here, const char* from, int there, const char* to, unsigned flags) {
  return spoilt(to) ? -1 : real("renameat2", here, from, there, to, flags);
}
int own_unlinkat(int folder, const char* name, int flags) {
  return spoilt(folder < 0 ? name : path_of(folder), false) ? -1 : real("unlinkat", folder, name, flags);
}
