#include "formats/safetensors.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "runtime/json.h"

namespace headroom::formats {
namespace {

constexpr uint64_t header_limit = 100'000'000;  // the format's own

// Calls visit(rows) on a few MiB of `tensor` at a time, in the file's order.
void for_each_block(const at::Tensor& tensor, const std::function<void(const at::Tensor&)>& visit) {
  const int64_t step = std::max<int64_t>(1, (int64_t{1} << 20) * tensor.size(0) / tensor.numel());
  for (int64_t row = 0; row < tensor.size(0); row += step) visit(tensor.slice(0, row, row + step));
}

[[noreturn]] void refuse_other_format(const File& file) {
  std::string start(std::min<int64_t>(file.size(), 64), '\0');
  file.read_at(0, start.data(), start.size());
  std::string_view cause = "is cut short, or is not a safetensors file; copy or download it again";
  if (start.empty()) cause = "is empty; copy or download it again";
  if (start.starts_with("version https://git-lfs"))
    cause = "is a Git LFS pointer, not weights; run `git lfs pull`";
  if (const size_t first = start.find_first_not_of(" \r\n");
      first != std::string::npos && start[first] == '<') {
    cause = "is an HTML page, not weights; download it again from the file's raw address";
  }
  throw BadInput("{} {}", file.path().string(), cause);
}

}  // namespace

std::vector<fs::path> weight_files(const fs::path& folder) {
  const fs::path index = folder / "model.safetensors.index.json";
  if (fs::exists(folder / "model.safetensors") || !fs::exists(index)) return {"model.safetensors"};
  return read_json(index, [](const auto& json) {
    std::set<fs::path> shards;
    for (const auto& shard : json.at("weight_map"))
      shards.insert(fs::path(shard.template get<std::string>()).filename());
    return std::vector(shards.begin(), shards.end());
  });
}

TensorFiles TensorFiles::of_model(const fs::path& folder) {
  std::vector<fs::path> paths = weight_files(folder);
  if (paths.empty()) throw BadInput("the index in {} lists no weights", folder.string());
  for (fs::path& path : paths) path = folder / path;
  if (!fs::exists(paths.front()) && fs::exists(folder / "pytorch_model.bin")) {
    throw BadInput(
        "{} has its weights as a pickle (pytorch_model.bin); load it in transformers and call "
        "save_pretrained, which writes model.safetensors",
        folder.string());
  }
  return TensorFiles(paths);
}

TensorFiles::TensorFiles(const std::vector<fs::path>& paths) {
  for (const fs::path& path : paths) {
    files_.emplace_back(path, File::Mode::read);
    try {
      index_last_file();
    } catch (const nlohmann::json::exception&) {
      refuse_other_format(files_.back());
    }
  }
}

void TensorFiles::index_last_file() {
  const File& file = files_.back();
  uint64_t length = 0;
  if (file.size() < 8) refuse_other_format(file);
  file.read_at(0, &length, 8);
  if (length > header_limit || static_cast<int64_t>(length) > file.size() - 8) refuse_other_format(file);
  std::string text(length, '\0');
  file.read_at(8, text.data(), length);

  const auto start = static_cast<int64_t>(8 + length);
  const auto header = nlohmann::json::parse(unless_too_deep(text, file.path()));
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto [begin, end] = entry.at("data_offsets").get<std::pair<int64_t, int64_t>>();
    if (begin < 0 || end < begin || end > file.size() - start) refuse_other_format(file);
    entries_[name] = {files_.size() - 1, entry.at("dtype"), entry.at("shape"), start + begin, start + end};
  }
}

const TensorFiles::Entry& TensorFiles::find(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) throw BadInput("{} has no tensor {}", files_.front().path().string(), name);
  return found->second;
}

void TensorFiles::refuse_extra_layer(const std::string& name) const {
  if (!contains(name)) return;
  throw BadInput("the weights in {} have more layers than its config.json says; take both from one model",
                 files_.front().path().parent_path().string());
}

void TensorFiles::read(const std::string& name, const at::Tensor& destination) const {
  const Entry& entry = find(name);
  if (destination.sizes() != at::IntArrayRef(entry.shape)) {
    throw BadInput("{}: {} has shape {}, but config.json calls for {}", files_[entry.file].path().string(),
                   name, entry.shape, destination.sizes().vec());
  }
  read_part(name, 0, destination);
}

void TensorFiles::read_part(const std::string& name, int64_t first, const at::Tensor& destination) const {
  static const std::map<std::string, at::ScalarType> floats{
      {"F32", at::kFloat}, {"F16", at::kHalf}, {"BF16", at::kBFloat16}};
  const Entry& entry = find(name);
  const File& file = files_[entry.file];
  const bool bytes = entry.type == "U8" && destination.scalar_type() == at::kByte;
  if (!bytes && !floats.contains(entry.type)) {
    throw BadInput("{}: {} is {}, not F32, F16 or BF16", file.path().string(), name, entry.type);
  }
  const at::ScalarType type = bytes ? at::kByte : floats.at(entry.type);
  const auto element = static_cast<int64_t>(at::elementSize(type));
  const double count =
      std::ranges::fold_left(entry.shape, 1.0, std::multiplies<double>());  // cannot overflow
  const int64_t stored = entry.end - entry.begin;
  if (static_cast<double>(stored) != count * static_cast<double>(element) ||
      (first + destination.numel()) * element > stored)
    refuse_other_format(file);

  int64_t offset = entry.begin + first * element;
  for_each_block(destination, [&](const at::Tensor& block) {
    const bool direct = block.is_cpu() && block.is_contiguous() && block.scalar_type() == type;
    const at::Tensor buffer = direct ? block : at::empty(block.sizes(), type);
    file.read_at(offset, buffer.data_ptr(), buffer.nbytes());
    offset += static_cast<int64_t>(buffer.nbytes());
    if (direct) return;
    // ATen transposes fastest, and on every thread, towards a contiguous destination.
    if (block.dim() == 2 && block.stride(0) == 1) {
      block.t().copy_(buffer.t());
    } else {
      block.copy_(buffer);
    }
  });
}

void write_tensors(const fs::path& path, const std::map<std::string, at::Tensor>& tensors,
                   const Substitute& substitute) {
  nlohmann::json header{{"__metadata__", {{"format", "pt"}}}};
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const bool bytes = tensor.scalar_type() == at::kByte;
    TORCH_CHECK(bytes || tensor.scalar_type() == at::kFloat, "write_tensors: ", name,
                " must be fp32 or bytes");
    header[name] = {{"dtype", bytes ? "U8" : "F32"},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {offset, offset + tensor.nbytes()}}};
    offset += tensor.nbytes();
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');

  File file(path, File::Mode::create);
  const uint64_t length = text.size();
  file.write(&length, sizeof length);
  file.write(text);
  for (const auto& [name, tensor] : tensors) {
    for_each_block(substitute ? substitute(tensor) : tensor, [&](const at::Tensor& block) {
      const at::Tensor dense = block.contiguous().cpu();
      file.write(dense.const_data_ptr(), dense.nbytes());
    });
  }
}

}  // namespace headroom::formats
