#include "train/snapshots.h"

#include <charconv>

#include "formats/safetensors.h"
#include "runtime/log.h"

namespace headroom::train {
namespace {

constexpr std::string_view prefix = "weights-";
constexpr const char* weights_file = "weights.safetensors";

}  // namespace

Snapshots::Snapshots(const fs::path& run, ops::Parameters& parameters, int64_t count)
    : folder_(run / "checkpoints"), parameters_(parameters), count_(count) {}

std::map<int64_t, fs::path, std::greater<>> Snapshots::list() const {
  std::map<int64_t, fs::path, std::greater<>> snapshots;
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    const std::string name = path.filename();
    if (!name.starts_with(prefix)) continue;
    int64_t step = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + prefix.size(), end, step).ptr == end) snapshots[step] = path;
  }
  return snapshots;
}

void Snapshots::take(int64_t step) const {
  if (count_ == 1) return;
  std::map<std::string, at::Tensor> tensors;
  for (const auto& entry : parameters_.entries()) {
    if (entry.rate > 0) tensors[entry.spec.name] = entry.parameter.value;
  }
  write_folder(folder_ / fmt::format("{}{:010}", prefix, step),
               [&](const fs::path& draft) { formats::write_tensors(draft / weights_file, tensors); });
  // Later ones are from updates that a crash undid.
  int64_t kept = 0;
  for (const auto& [taken, path] : list()) {
    if (taken > step || ++kept >= count_) fs::remove_all(path);
  }
}

int64_t Snapshots::average(int64_t step) const {
  std::vector<formats::TensorFiles> earlier;
  for (const auto& [taken, path] : list()) {
    if (taken < step && std::ssize(earlier) + 1 < count_)
      earlier.emplace_back(std::vector{path / weights_file});
  }
  if (earlier.empty()) return 1;
  for (const auto& entry : parameters_.entries()) {
    if (entry.rate == 0) continue;
    const at::Tensor& sum = entry.parameter.value;
    // The gradient is zero between updates, so it is free to hold each term.
    const at::Tensor& term = entry.parameter.gradient;
    for (const formats::TensorFiles& file : earlier) {
      file.read(entry.spec.name, term);
      sum.add_(term);
    }
    sum.div_(std::ssize(earlier) + 1);
    term.zero_();
  }
  parameters_.refresh_copies();
  return std::ssize(earlier) + 1;
}

}  // namespace headroom::train
