#include "runtime/nvidia_driver.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <filesystem>

namespace headroom {
namespace {

// From the CUDA driver API.
constexpr int error_no_device = 100;
constexpr int error_driver_mismatch = 803;
constexpr int capability_major = 75;
constexpr int capability_minor = 76;

template <class... Args>
int call(void* driver, const char* name, Args... args) {
  return reinterpret_cast<int (*)(Args...)>(dlsym(driver, name))(args...);
}

std::string start_problem(int error) {
  if (error == error_driver_mismatch)
    return "the NVIDIA driver was upgraded and the old one is still loaded; reboot";
  if (error == error_no_device) {
    return "the NVIDIA driver sees no card. Run nvidia-smi: if that fails too, reboot, or reinstall the "
           "driver "
           "(Secure Boot blocks an unsigned one); if it works, check CUDA_VISIBLE_DEVICES";
  }
  return fmt::format(
      "the NVIDIA driver does not start (CUDA error {}); reboot, and check that nvidia-smi works", error);
}

}  // namespace

GpuProbe probe_gpu(int index, int cuda_version, const char* driver_library) {
  void* driver = dlopen(driver_library, RTLD_NOW);
  if (driver == nullptr) {
    return {
        "NVIDIA's driver is not installed (no libcuda.so.1). Install nvidia-driver on Debian, run `sudo "
        "ubuntu-drivers install` on Ubuntu, or start a container with --gpus all"};
  }
  if (const int error = call(driver, "cuInit", 0U)) return {start_problem(error)};

  int device = 0, major = 0, minor = 0, version = 0;
  if (call(driver, "cuDeviceGet", &device, index) != 0) {
    return {fmt::format("there is no GPU {}; `nvidia-smi -L` lists them", index)};
  }
  std::array<char, 256> name{};
  call(driver, "cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
  call(driver, "cuDeviceGetAttribute", &major, capability_major, device);
  call(driver, "cuDeviceGetAttribute", &minor, capability_minor, device);
  call(driver, "cuDriverGetVersion", &version);

  // The library's own name ends in the full version.
  Dl_info library{};
  dladdr(dlsym(driver, "cuInit"), &library);
  GpuProbe gpu{.name = name.data(),
               .capability = major * 10 + minor,
               .driver = fmt::format("{} {}", version,
                                     std::filesystem::canonical(library.dli_fname).filename().string())};
  if (cuda_version == 0) {
    gpu.problem =
        "this build has the CPU-only LibTorch; start it with scripts/run, which installs the one for the "
        "card";
  } else if (version / 1000 < cuda_version / 1000) {
    gpu.problem = fmt::format(
        "the driver serves CUDA {}.{} but LibTorch needs {}; upgrade the driver, or start with "
        "scripts/run, which installs the LibTorch for it",
        version / 1000, version % 1000 / 10, cuda_version / 1000);
  } else if (gpu.capability < (cuda_version >= 13000 ? 75 : 50)) {
    gpu.problem =
        fmt::format("CUDA {} does not support the {}; scripts/run installs an older LibTorch if one does",
                    cuda_version / 1000, gpu.name);
  }
  return gpu;
}

}  // namespace headroom
