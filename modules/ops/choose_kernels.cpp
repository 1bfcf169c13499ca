#include "ops/choose_kernels.h"

#include <dlfcn.h>
#include <torch/version.h>

#include "ops/cpu/table.h"
#include "ops/trials.h"
#include "runtime/error.h"
#include "runtime/files.h"
#include "runtime/log.h"

namespace headroom::ops {
namespace {

// Commands are in bin/ and libraries in lib/, so from either it is the same way.
fs::path cuda_library() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&cuda_library), &own);
  const bool library = std::string_view(own.dli_fname).ends_with(".so");
  return fs::canonical(library ? own.dli_fname : "/proc/self/exe").parent_path().parent_path() /
         "lib/libheadroom_cuda.so";
}

std::vector<std::string> cached_self_check(const Kernels& candidate, const Machine& machine) {
  const std::string key = fmt::format("{} {} {} {} {}", machine.name, machine.driver, TORCH_VERSION,
                                      hash_file(cuda_library()), c10::toString(machine.type));
  const fs::path passed =
      cache_folder() / "self-check" / fmt::format("{:016x}", std::hash<std::string>()(key));
  if (fs::exists(passed)) return {};

  log("Checking the CUDA kernels against the reference, once for this card");
  std::vector<std::string> rejected = self_check(candidate, machine.device, machine.type);
  // A failure is not remembered: its cause may pass, as a card that was full does.
  if (rejected.empty()) {
    fs::create_directories(passed.parent_path());
    write_file(passed, key + "\n");
  }
  return rejected;
}

}  // namespace

const raw::KernelTable* load_cuda_table() {
  if (!fs::exists(cuda_library())) return nullptr;
  void* library = dlopen(cuda_library().c_str(), RTLD_NOW);
  if (library == nullptr)
    throw Failure("cannot load the CUDA kernels: {}; rebuild, or give --kernels reference", dlerror());
  return reinterpret_cast<const raw::KernelTable* (*)()>(dlsym(library, "headroom_cuda_kernels"))();
}

std::vector<std::string> self_check(const Kernels& candidate, at::Device device, at::ScalarType type) {
  const std::vector<TrialShape> shapes{{.lengths = {150, 1, 37},
                                        .key_lengths = {170, 66, 37},
                                        .heads = 2,
                                        .head_size = 64,
                                        .outputs = 200,
                                        .dropout = 0},
                                       {.lengths = {70, 9},
                                        .key_lengths = {70, 140},
                                        .heads = 3,
                                        .head_size = 32,
                                        .outputs = 77,
                                        .dropout = 0.25}};
  std::vector<std::string> rejected;
  for (const TriedOp& op : tried_ops()) {
    Kernels alone = reference_kernels();
    op.adopt(alone, candidate);
    try {
      for (const TrialShape& shape : shapes) {
        const double error = trial_error(op, alone, device, type, shape);
        if (error > trial_tolerance(type)) throw Failure("its relative error is {:.1e}", error);
      }
    } catch (const std::runtime_error& error) {
      log("warning: our {} kernel is not used, because {}", op.name, error.what());
      rejected.emplace_back(op.name);
    }
  }
  return rejected;
}

Kernels without(Kernels candidate, const std::vector<std::string>& rejected) {
  for (const TriedOp& op : tried_ops()) {
    if (std::ranges::count(rejected, op.name) > 0) op.adopt(candidate, reference_kernels());
  }
  return candidate;
}

Kernels choose_kernels(const Machine& machine) {
  if (machine.reference_kernels) return reference_kernels();
  if (machine.device.is_cpu())
    return machine.type == at::kHalf ? reference_kernels() : fused_kernels(cpu::kernel_table());

  const raw::KernelTable* table = machine.capability >= 75 ? load_cuda_table() : nullptr;
  if (table == nullptr) {
    log("This build has no CUDA kernels for the {}, so it uses LibTorch's, which are slower", machine.name);
    return reference_kernels();
  }
  const Kernels candidate = fused_kernels(*table);
  Kernels kernels = without(candidate, cached_self_check(candidate, machine));
  // Only on Hopper has it been measured to be the faster.
  if (machine.capability == 90) kernels.attention = with_libtorch_attention(kernels.attention);
  return kernels;
}

}  // namespace headroom::ops
