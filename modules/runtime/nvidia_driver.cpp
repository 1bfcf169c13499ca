#include "runtime/nvidia_driver.h"

#include <array>
#include <filesystem>

#include "runtime/log.h"
#include "runtime/shared_library.h"

namespace headroom {
namespace {

// From the CUDA driver API.
constexpr int error_no_device = 100;
constexpr int error_driver_mismatch = 803;
constexpr int capability_major = 75;
constexpr int capability_minor = 76;

constexpr int64_t least_useful_memory = int64_t{1280}
                                        << 20;  // CUDA, its libraries and the desktop take most of this

std::string start_problem(int error) {
  if (error == error_driver_mismatch)
    return "the NVIDIA driver was upgraded and the old one is still loaded; reboot";
  if (error == error_no_device) {
    return "the NVIDIA driver sees no card. Run nvidia-smi: if that fails too, reboot, or reinstall the "
           "driver (Secure Boot blocks an unsigned one); if it works, check CUDA_VISIBLE_DEVICES";
  }
  return fmt::format(
      "the NVIDIA driver does not start (CUDA error {}); reboot, and check that nvidia-smi works", error);
}

}  // namespace

int torch_cuda_version() { return HEADROOM_TORCH_CUDA_VERSION; }

std::string format_cuda_version(int version) {
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

GpuProbe probe_gpu(int index, int cuda_version, const char* driver_library) {
  const SharedLibrary driver(driver_library);
  if (!driver.loaded()) {
    return {
        "NVIDIA's driver is not installed (no libcuda.so.1). Install nvidia-driver on Debian, run `sudo "
        "ubuntu-drivers install` on Ubuntu, or start a container with --gpus all"};
  }
  if (const int error = driver.call("cuInit", 0U)) return {start_problem(error)};

  int device = 0, major = 0, minor = 0, version = 0, cards = 0;
  if (driver.call("cuDeviceGet", &device, index) != 0) {
    return {fmt::format("there is no GPU {}; `nvidia-smi -L` lists them", index)};
  }
  std::array<char, 256> name{}, bus_id{};
  driver.call("cuDeviceGetName", name.data(), static_cast<int>(name.size()), device);
  driver.call("cuDeviceGetAttribute", &major, capability_major, device);
  driver.call("cuDeviceGetAttribute", &minor, capability_minor, device);
  driver.call("cuDeviceGetPCIBusId", bus_id.data(), static_cast<int>(bus_id.size()), device);
  driver.call("cuDeviceGetCount", &cards);
  driver.call("cuDriverGetVersion", &version);

  // The library's own name ends in the full version.
  Dl_info library{};
  dladdr(driver.find("cuInit"), &library);
  GpuProbe gpu{.name = name.data(),
               .bus_id = bus_id.data(),
               .capability = major * 10 + minor,
               .driver = fmt::format("{} {}", version,
                                     std::filesystem::canonical(library.dli_fname).filename().string()),
               .driver_cuda = version,
               .cards = cards,
               .memory = read_card_memory(bus_id.data())};
  if (cuda_version == 0) {
    gpu.problem =
        "this build has the CPU-only LibTorch; start it with scripts/run, which installs the one for the "
        "card";
  } else if (version / 1000 < cuda_version / 1000) {
    gpu.problem = fmt::format(
        "the driver serves CUDA {} but LibTorch needs {}; upgrade the driver, or start with "
        "scripts/run, which installs the LibTorch for it",
        format_cuda_version(version), cuda_version / 1000);
  } else if (gpu.capability < (cuda_version >= 13000 ? 75 : 50)) {
    gpu.problem =
        fmt::format("CUDA {} does not support the {}; scripts/run installs an older LibTorch if one does",
                    cuda_version / 1000, gpu.name);
  } else if (gpu.memory && gpu.memory->free < least_useful_memory) {
    gpu.full = true;
    gpu.problem = fmt::format(
        "the {} is nearly full, with {} free of {}. Close {}, or choose another with --device cuda:N",
        gpu.name, format_bytes(gpu.memory->free), format_bytes(gpu.memory->total),
        gpu.memory->holders.empty() ? "the programs that nvidia-smi lists" : gpu.memory->holders);
  }
  return gpu;
}

std::vector<int> matching_gpus(int64_t least_free, int cuda_version) {
  const GpuProbe first = probe_gpu(0, cuda_version);
  std::vector<int> cards{0};
  for (int index = 1; index < first.cards; ++index) {
    const GpuProbe gpu = probe_gpu(index, cuda_version);
    if (gpu.name != first.name) {
      log("GPU {} ({}) is another model than GPU 0, so it is left out; --ranks {} includes it", index,
          gpu.name, index + 1);
    } else if (gpu.memory && gpu.memory->free < least_free) {
      log("GPU {} has only {} free, so it is left out{}{}", index, format_bytes(gpu.memory->free),
          gpu.memory->holders.empty() ? "" : "; it is used by ", gpu.memory->holders);
    } else {
      cards.push_back(index);
    }
  }
  return cards;
}

}  // namespace headroom
