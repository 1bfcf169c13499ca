#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/files.h"

namespace at {
class Tensor;
}

namespace headroom::formats {

// The names of a model folder's weight files: model.safetensors, or the shards that its index lists.
std::vector<fs::path> weight_files(const fs::path& folder);

// Tensors in one or more safetensors files, read one at a time.
class TensorFiles {
 public:
  explicit TensorFiles(const std::vector<fs::path>& paths);
  static TensorFiles of_model(const fs::path& folder);

  [[nodiscard]] bool contains(const std::string& name) const { return entries_.contains(name); }

  // `name` is of the layer after the last. Weights that have it belong to a deeper model, and are a BadInput.
  void refuse_extra_layer(const std::string& name) const;

  // Converts to the destination's type, layout and device. A missing tensor or another shape is a BadInput.
  void read(const std::string& name, const at::Tensor& destination) const;
  // The same for a run of elements, from `first` on, of a tensor of any shape.
  void read_part(const std::string& name, int64_t first, const at::Tensor& destination) const;

 private:
  struct Entry {
    size_t file;
    std::string type;
    std::vector<int64_t> shape;
    int64_t begin, end;
  };
  void index_last_file();
  [[nodiscard]] const Entry& find(const std::string& name) const;

  std::vector<File> files_;
  std::map<std::string, Entry> entries_;
};

// Gives what to write in a tensor's place, of its shape and type, when its turn comes.
using Substitute = std::function<at::Tensor(const at::Tensor&)>;

// Writes fp32 and byte tensors of any layout and device, with no second copy of them.
void write_tensors(const fs::path& path, const std::map<std::string, at::Tensor>& tensors,
                   const Substitute& substitute = {});

}  // namespace headroom::formats
