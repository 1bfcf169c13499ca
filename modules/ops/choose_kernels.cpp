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

// Runs `check`, which returns the names of what it rejects, unless `subject` has passed on this machine.
template <class Check>
std::vector<std::string> cached(std::string_view subject, const Machine& machine, Check check) {
  const std::string key = fmt::format("{} {} {} {} {} {}", subject, machine.name, machine.driver,
                                      TORCH_VERSION, hash_file(cuda_library()), c10::toString(machine.type));
  const fs::path passed =
      cache_folder() / "self-check" / fmt::format("{:016x}", std::hash<std::string>()(key));
  if (fs::exists(passed)) return {};

  log("Checking {} against the reference, once for this card", subject);
  std::vector<std::string> rejected = check();
  // A failure is not remembered: its cause may pass, as a card that was full does.
  if (!rejected.empty()) return rejected;
  try {
    fs::create_directories(passed.parent_path());
    write_file(passed, key + "\n");
  } catch (const std::runtime_error& error) {
    log("warning: {}, so this check will be repeated; HEADROOM_CACHE names another folder", error.what());
  }
  return rejected;
}

// `subject` names the kernel in the warning.
bool passes(const TriedOp& op, std::string_view subject, const Kernels& candidate, at::Device device,
            at::ScalarType type, const std::vector<TrialShape>& shapes, int integer_bits = 0) {
  Kernels alone = reference_kernels();
  op.adopt(alone, candidate);
  try {
    for (const TrialShape& shape : shapes) {
      const double error = trial_error(op, alone, device, type, shape);
      if (error > trial_tolerance(type, integer_bits)) throw Failure("its relative error is {:.1e}", error);
    }
    return true;
  } catch (const c10::Error& error) {
    log("warning: {} is not used, because {}", subject, error.what_without_backtrace());
  } catch (const std::runtime_error& error) {
    log("warning: {} is not used, because {}", subject, error.what());
  }
  return false;
}

// cuDNN uses Hopper's own tensor-core instructions, which our attention does not.
Kernels with_cudnn(const Kernels& ours, const Machine& machine) {
  constexpr std::string_view subject = "cuDNN's attention";
  Kernels mixed = ours;
  mixed.attention = with_libtorch_attention(ours.attention);
  const auto check = [&]() -> std::vector<std::string> {
    const TriedOp& op = *std::ranges::find(tried_ops(), "attention", &TriedOp::name);
    const TrialShape even{.lengths = {256, 256}, .key_lengths = {256, 256}, .heads = 2, .head_size = 64};
    if (passes(op, subject, mixed, machine.device, machine.type, {even})) return {};
    return {"attention"};
  };
  return cached(subject, machine, check).empty() ? mixed : ours;
}

}  // namespace

const raw::KernelTable* load_cuda_table() {
  if (!fs::exists(cuda_library())) return nullptr;
  void* library = dlopen(cuda_library().c_str(), RTLD_NOW);
  if (library == nullptr)
    throw Failure("cannot load the CUDA kernels: {}; rebuild, or give --kernels reference", dlerror());
  return reinterpret_cast<const raw::KernelTable* (*)()>(dlsym(library, "headroom_cuda_kernels"))();
}

std::vector<std::string> self_check(const Kernels& candidate, at::Device device, at::ScalarType type,
                                    int integer_bits) {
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
    if (!passes(op, fmt::format("our {} kernel", op.name), candidate, device, type, shapes, integer_bits))
      rejected.emplace_back(op.name);
  }
  return rejected;
}

Kernels without(Kernels candidate, const std::vector<std::string>& rejected) {
  for (const TriedOp& op : tried_ops()) {
    if (std::ranges::contains(rejected, op.name)) op.adopt(candidate, reference_kernels());
  }
  return candidate;
}

std::optional<Kernels> own_kernels(const Machine& machine) {
  if (machine.reference_kernels) return {};
  if (machine.device.is_cpu()) {
    if (machine.type == at::kHalf) return {};
    return fused_kernels(cpu::kernel_table(), machine.integer_bits);
  }
  const raw::KernelTable* table = machine.capability >= 75 ? load_cuda_table() : nullptr;
  if (table != nullptr) return fused_kernels(*table);
  log("This build has no CUDA kernels for the {}, so it uses LibTorch's, which are slower", machine.name);
  return {};
}

Kernels choose_kernels(const Machine& machine) {
  const std::optional<Kernels> own = own_kernels(machine);
  if (!own || machine.device.is_cpu()) return own.value_or(reference_kernels());
  const Kernels& candidate = *own;
  const auto check = [&] { return self_check(candidate, machine.device, machine.type); };
  const Kernels ours = without(candidate, cached("the CUDA kernels", machine, check));
  return machine.capability == 90 && machine.type != at::kFloat ? with_cudnn(ours, machine) : ours;
}

}  // namespace headroom::ops
