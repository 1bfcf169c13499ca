#include "runtime/machine.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <c10/core/AllocatorConfig.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>
#include <malloc.h>
#include <omp.h>

#include <charconv>

#include "runtime/cpu_allocator.h"
#include "runtime/cpu_features.h"
#include "runtime/error.h"
#include "runtime/host.h"
#include "runtime/libtorch.h"
#include "runtime/log.h"
#include "runtime/nvidia_driver.h"
#include "runtime/placement.h"

namespace headroom {
namespace {

constexpr int64_t mebibyte = 1 << 20;
constexpr int64_t process_overhead = 16 * mebibyte;  // code yet to be read, small blocks
constexpr int64_t generated_code = 28 * mebibyte;    // oneDNN's kernels
constexpr int64_t thread_overhead = 6 * mebibyte;    // the CPU kernels' scratch
constexpr int64_t gpu_overhead = 256 * mebibyte;     // cuBLAS and cuDNN
constexpr int64_t largest_context = 640 * mebibyte;  // CUDA's own share of a card
constexpr int64_t desktop_room = 256 * mebibyte;

// Nothing for the CPU.
std::optional<int> wanted_gpu(const std::string& device) {
  if (device == "cpu") return {};
  if (device == "cuda") return 0;
  if (device == "auto") {
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    const bool hidden = visible != nullptr && (*visible == '\0' || *visible == '-');
    return !hidden && (has_nvidia_card() || fs::exists("/dev/nvidiactl")) ? std::optional(0) : std::nullopt;
  }
  int index = -1;
  const char* end = device.data() + device.size();
  if (!device.starts_with("cuda:") || std::from_chars(device.data() + 5, end, index).ptr != end ||
      index < 0) {
    throw BadInput("--device cannot be '{}'; it takes auto, cpu, cuda or cuda:N", device);
  }
  return index;
}

void open_gpu(int index, std::optional<int64_t> cap, Machine& machine) {
  GpuProbe gpu = probe_gpu(index);
  if (gpu.problem.empty() && dlopen("libtorch_cuda.so", RTLD_NOW | RTLD_GLOBAL) == nullptr) {
    gpu.problem =
        fmt::format("LibTorch's CUDA libraries do not load ({}); scripts/run installs them", dlerror());
  }
  if (!gpu.problem.empty()) {
    throw Error(gpu.full ? 3 : 1,
                "cannot use the GPU: {}.\nTo run on the CPU instead, much more slowly, give --device cpu",
                gpu.problem);
  }
  if (gpu.memory && gpu.memory->free < gpu.memory->total * 3 / 4 && !gpu.memory->holders.empty())
    log("{} of the card's memory is in use, by {}", format_bytes(gpu.memory->total - gpu.memory->free),
        gpu.memory->holders);
  machine.device = c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(index));
  machine.name = gpu.name;
  machine.capability = gpu.capability;
  machine.driver = gpu.driver;
  c10::impl::VirtualGuardImpl(c10::kCUDA).setDevice(machine.device);
  const auto [free, total] = c10::getDeviceAllocator(c10::kCUDA)->getMemoryInfo(machine.device.index());
  // What is in use now is this process's context, and whatever other programs hold.
  const int64_t context = std::min(static_cast<int64_t>(total - free), largest_context);
  machine.memory = static_cast<int64_t>(free) + context - desktop_room;
  machine.overhead = context + gpu_overhead;
  if (cap && *cap > machine.overhead && *cap < machine.memory) {
    // LibTorch reads this as its allocator starts. At the limit it gives up cached blocks, and then throws.
    const double share = static_cast<double>(*cap - machine.overhead) / static_cast<double>(total);
    c10::CachingAllocator::setAllocatorSettings(fmt::format("per_process_memory_fraction:{:.6f}", share));
  }
  at::globalContext().lazyInitDevice(c10::kCUDA);
}

std::string fastest_precision(const Machine& machine) {
  if (machine.device.is_cuda())
    return machine.capability >= 80 ? "bf16" : (machine.capability >= 70 ? "fp16" : "fp32");
  if (cpu_features().bf16) return "bf16";
  return cpu_features().avx2 && !machine.reference_kernels ? "int16" : "fp32";
}

void set_precision(const std::string& precision, Machine& machine) {
  if (precision.starts_with("int")) {
    if (machine.device.is_cuda() || machine.reference_kernels)
      throw BadInput("only our CPU kernels have --precision {}; give --precision auto", precision);
    machine.integer_bits = precision == "int16" ? 16 : 8;
  }
  if (precision == "fp16") machine.type = c10::kHalf;
  if (precision == "bf16" || precision == "int8") machine.type = c10::kBFloat16;
  if (precision == "bf16" && machine.device.is_cuda() && machine.capability < 80)
    throw BadInput("the {} has no bf16; give --precision auto", machine.name);
}

}  // namespace

// torchrun sets OMP_NUM_THREADS to 1, whatever the computer has.
int64_t cores() { return placement().by_torchrun ? omp_get_num_procs() : at::get_num_threads(); }

Machine open_machine(const MachineSettings& settings) {
  check_libtorch();
  Machine machine{.reference_kernels = settings.kernels == "reference"};
  const std::optional<int> gpu = wanted_gpu(settings.device);
  if (gpu) open_gpu(*gpu + placement().card, settings.memory, machine);
  const int64_t sharing = placement().size > 1 ? placement().local_size : settings.ranks;
  if (settings.threads || sharing > 1)
    at::set_num_threads(static_cast<int>(settings.threads.value_or(std::max<int64_t>(1, cores() / sharing))));
  machine.threads = at::get_num_threads();

  const int64_t host_memory = host_memory_available();
  if (!gpu) {
    machine.name = cpu_name();
    machine.memory = host_memory;
    const bool uses_onednn = machine.reference_kernels || settings.precision == "fp16" || cpu_features().amx;
    machine.overhead =
        process_overhead + thread_overhead * machine.threads + (uses_onednn ? generated_code : 0);
  }
  machine.memory = std::min(machine.memory, settings.memory.value_or(machine.memory));
  if (!gpu) machine.memory /= sharing;
  // Even a hopeless budget lets a command get as far as saying what it needs.
  const int64_t least = host_memory_resident() + 256 * mebibyte;
  use_caching_cpu_allocator(host_memory, gpu ? host_memory : std::max(machine.memory, least));
  set_precision(settings.precision == "auto" ? fastest_precision(machine) : settings.precision, machine);
  return machine;
}

std::string Machine::precision() const {
  if (integer_bits > 0) return fmt::format("int{}", integer_bits);
  return type == c10::kFloat ? "fp32" : (type == c10::kHalf ? "fp16" : "bf16");
}

std::string Machine::describe() const {
  const std::string place =
      device.is_cuda() ? fmt::format("{} ({})", device.str(), name)
                       : fmt::format("cpu ({}, {} thread{})", name, threads, threads == 1 ? "" : "s");
  return fmt::format("Device {}, precision {}, memory {}", place, precision(), format_bytes(memory));
}

int64_t Machine::reserve_for_process() const {
  if (!device.is_cpu()) return overhead;
  malloc_trim(0);
  const int64_t reserved = host_memory_beside_tensors() + overhead;
  use_caching_cpu_allocator(memory - reserved, memory);
  return reserved;
}

int64_t Machine::peak_memory() const {
  if (device.is_cpu()) return host_memory_peak();
  return c10::getDeviceAllocator(device.type())->getDeviceStats(device.index()).allocated_bytes[0].peak;
}

}  // namespace headroom
