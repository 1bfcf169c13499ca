#include "tasks/doctor/checks.h"

#include <fmt/ranges.h>
#include <sys/utsname.h>

#include "ops/choose_kernels.h"
#include "runtime/cpu_features.h"
#include "runtime/error.h"
#include "runtime/host.h"
#include "runtime/libtorch.h"
#include "runtime/log.h"
#include "runtime/nvidia_driver.h"

namespace headroom::tasks {
namespace {

using enum Finding::Status;

// What the CUDA kernels were compiled with, and for: nothing, in a build without them.
constexpr std::string_view toolkit = HEADROOM_CUDA_TOOLKIT;
const std::vector<int> built_for{HEADROOM_CUDA_BUILT_FOR};

Finding check_system() {
  utsname system{};
  uname(&system);
  return {ok, "System",
          fmt::format("Headroom {} on {} {} {}", HEADROOM_VERSION, system.sysname, system.release,
                      system.machine)};
}

Finding check_cpu() {
  const CpuFeatures& has = cpu_features();
  std::string text = cpu_name();
  for (const auto& [present, name] : {std::pair(has.avx2, "AVX2"),
                                      {has.avx512, "AVX-512"},
                                      {has.vnni256 || has.vnni512, "VNNI"},
                                      {has.bf16, "bf16"},
                                      {has.amx, "AMX"}})
    text += present ? fmt::format(", {}", name) : "";
  return {ok, "CPU", text};
}

Finding check_memory() {
  const int64_t bytes = host_memory_available();
  const std::string text = format_bytes(bytes) + " can be used";
  if (bytes >= int64_t{2} << 30) return {ok, "Memory", text};
  return {warning, "Memory", text + ", which suits small models or --lora; close other programs for more"};
}

Finding check_torch() {
  const int cuda = torch_cuda_version();
  try {
    check_libtorch();
    return {ok, "LibTorch",
            fmt::format("{}, {}", libtorch_version(),
                        cuda == 0 ? "for the CPU only" : "for CUDA " + format_cuda_version(cuda))};
  } catch (const Error& error) {
    return {problem, "LibTorch", error.what()};
  }
}

Finding check_toolkit(int driver_cuda) {
  if (toolkit.empty()) {
    return {warning, "Toolkit",
            "this build has no CUDA kernels, so a GPU runs LibTorch's, which are slower; scripts/run "
            "compiles them"};
  }
  const int major = std::stoi(std::string(toolkit));
  const std::string text =
      fmt::format("the kernels were compiled by CUDA {} for sm_{}", toolkit, fmt::join(built_for, ", sm_"));
  if (major != torch_cuda_version() / 1000)
    return {problem, "Toolkit", text + ", and LibTorch is not of that CUDA; build again with scripts/run"};
  if (driver_cuda / 1000 < major)
    return {problem, "Toolkit",
            fmt::format("{}, but the driver serves only {}; upgrade the driver", text,
                        format_cuda_version(driver_cuda))};
  return {ok, "Toolkit", text};
}

Finding check_architecture(const std::string& card, int capability) {
  const auto runs = [&](int built) { return built / 10 == capability / 10 && built <= capability; };
  if (std::ranges::any_of(built_for, runs))
    return {ok, card, fmt::format("the kernels were compiled for sm_{}", capability)};
  return {
      warning, card,
      capability < 75
          ? fmt::format("Headroom has no kernels for sm_{}, so it runs LibTorch's, which are slower",
                        capability)
          : fmt::format(
                "the kernels were not compiled for sm_{}; scripts/run compiles them for the cards present",
                capability)};
}

Finding check_card_memory(const std::string& card, const CardMemory& memory) {
  const std::string text =
      fmt::format("{} free of {}{}{}", format_bytes(memory.free), format_bytes(memory.total),
                  memory.holders.empty() ? "" : "; used by ", memory.holders);
  if (memory.free >= memory.total / 2) return {ok, card, text};
  return {warning, card, text + ". A run fits itself to what is free; close those programs for more speed"};
}

Finding check_kernels(const std::string& subject, MachineSettings settings, const std::string& device) try {
  settings.device = device;
  const Machine machine = open_machine(settings);
  const std::optional<ops::Kernels> kernels = ops::own_kernels(machine);
  if (!kernels) return {ok, subject, "LibTorch's own kernels are used"};
  const std::vector<std::string> rejected =
      ops::self_check(*kernels, machine.device, machine.type, machine.integer_bits);
  if (rejected.empty())
    return {ok, subject, fmt::format("every kernel agrees with the reference in {}", machine.precision())};
  return {problem, subject,
          fmt::format("{} disagree with the reference in {}; give --kernels reference, and report this",
                      fmt::join(rejected, ", "), machine.precision())};
} catch (const std::exception& error) {
  const std::string_view text = error.what();
  return {problem, subject, std::string(text.substr(0, text.find('\n')))};
}

void examine_cards(const MachineSettings& settings, const std::function<void(const Finding&)>& report) {
  const GpuProbe first = probe_gpu(0);
  if (first.cards == 0) {
    const bool expected = settings.device != "auto" || has_nvidia_card();
    return report(expected ? Finding{problem, "Driver", first.problem}
                           : Finding{ok, "GPU", "there is no NVIDIA card, so the CPU is used"});
  }
  report({ok, "Driver",
          fmt::format("serves CUDA {}, and shows {} card{}", format_cuda_version(first.driver_cuda),
                      first.cards, first.cards == 1 ? "" : "s")});
  report(check_toolkit(first.driver_cuda));
  for (int index = 0; index < first.cards; ++index) {
    const GpuProbe gpu = probe_gpu(index);
    const std::string card = fmt::format("GPU {}", index);
    const std::optional<CardReading> reading = read_card(gpu.bus_id);
    report({ok, card,
            fmt::format("{}, sm_{}{}", gpu.name, gpu.capability, reading ? ", " + reading->describe() : "")});
    if (!toolkit.empty()) report(check_architecture(card, gpu.capability));
    if (gpu.memory && !gpu.full) report(check_card_memory(card, *gpu.memory));
    report(gpu.problem.empty() ? check_kernels(card, settings, fmt::format("cuda:{}", index))
                               : Finding{problem, card, gpu.problem});
  }
}

}  // namespace

void examine(const MachineSettings& settings, const std::function<void(const Finding&)>& report) {
  report(check_system());
  report(check_memory());
  report(check_torch());
  report(check_cpu());
  report(check_kernels("CPU", settings, "cpu"));
  if (settings.device != "cpu") examine_cards(settings, report);
}

}  // namespace headroom::tasks
