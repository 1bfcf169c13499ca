#pragma once

#include <dlfcn.h>

namespace headroom {

// A library that may be missing, whose C functions return a status. It stays loaded.
class SharedLibrary {
 public:
  static constexpr int missing = -1;

  explicit SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW)) {}

  [[nodiscard]] bool loaded() const { return handle_ != nullptr; }
  [[nodiscard]] void* find(const char* name) const { return loaded() ? dlsym(handle_, name) : nullptr; }

  // The arguments must have the function's own types.
  template <class... Args>
  int call(const char* name, Args... args) const {  // NOLINT(modernize-use-nodiscard)
    void* function = find(name);
    return function == nullptr ? missing : reinterpret_cast<int (*)(Args...)>(function)(args...);
  }

 private:
  void* handle_;
};

}  // namespace headroom
