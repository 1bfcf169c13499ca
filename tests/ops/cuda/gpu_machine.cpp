// The real library on the first GPU. The driver is loaded at run time, so this builds and starts without one.

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>

#include "tests/ops/cuda/machine.h"

namespace headroom::ops::testing {
namespace {

void* driver() {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return library;
}

template <class... Arguments>
int call(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver(), name))(arguments...);
}

template <class... Arguments>
void require(const char* name, Arguments... arguments) {
  if (const int status = call(name, arguments...); status != 0) {
    throw std::runtime_error(std::string(name) + " returned CUDA error " + std::to_string(status));
  }
}

bool open_gpu() {
  int device = 0;
  if (driver() == nullptr || call("cuInit", 0U) != 0 || call("cuDeviceGet", &device, 0) != 0) return false;
  void* context = nullptr;
  require("cuDevicePrimaryCtxRetain", &context, device);
  require("cuCtxSetCurrent", context);
  return true;
}

const raw::KernelTable* load_kernels() {
  const auto path = std::filesystem::canonical("/proc/self/exe").parent_path() / "../lib/libheadroom_cuda.so";
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<const raw::KernelTable* (*)()>(dlsym(library, "headroom_cuda_kernels"))();
}

}  // namespace

const raw::KernelTable& kernels() {
  static const raw::KernelTable* const table = load_kernels();
  return *table;
}

void* allocate(size_t bytes) {
  void* memory = nullptr;
  require("cuMemAlloc_v2", &memory, bytes);
  return memory;
}

void release(void* memory) { call("cuMemFree_v2", memory); }
void upload(void* target, const void* source, size_t bytes) {
  require("cuMemcpyHtoD_v2", target, source, bytes);
}
void download(void* target, const void* source, size_t bytes) {
  require("cuMemcpyDtoH_v2", target, source, bytes);
}

}  // namespace headroom::ops::testing

int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  if (!headroom::ops::testing::open_gpu()) {
    std::cout << "skipped: there is no GPU\n";
    return 0;
  }
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
