#include "formats/ctranslate2.h"

#include <utility>

#include "runtime/error.h"

namespace headroom::formats {
namespace {

constexpr uint32_t binary_version = 6;

template <class Field>
void write_number(File& file, std::integral auto number) {
  if (!std::in_range<Field>(number))
    throw Failure("cannot write {}: a tensor is over the format's limit of 4 GiB", file.path().string());
  const auto field = static_cast<Field>(number);
  file.write(&field, sizeof field);
}

void write_name(File& file, const std::string& name) {
  write_number<uint16_t>(file, name.size() + 1);
  file.write(name.c_str(), name.size() + 1);
}

}  // namespace

void write_ctranslate2(const fs::path& path, const CTranslate2Model& model, const Substitute& substitute) {
  const std::map<at::ScalarType, int> type_codes{{at::kFloat, 0}, {at::kChar, 1}, {at::kShort, 2}};
  File file(path, File::Mode::create);
  write_number<uint32_t>(file, binary_version);
  write_name(file, model.architecture);
  write_number<uint32_t>(file, model.revision);
  write_number<uint32_t>(file, model.variables.size());
  for (const auto& [name, tensor] : model.variables) {
    write_name(file, name);
    write_number<uint8_t>(file, tensor.dim());
    for (const int64_t size : tensor.sizes()) write_number<uint32_t>(file, size);
    write_number<uint8_t>(file, type_codes.at(tensor.scalar_type()));
    write_number<uint32_t>(file, tensor.nbytes());
    file.write(substitute(tensor).contiguous().cpu().const_data_ptr(), tensor.nbytes());
  }
  write_number<uint32_t>(file, model.aliases.size());
  for (const auto& [alias, name] : model.aliases) {
    write_name(file, alias);
    write_name(file, name);
  }
}

}  // namespace headroom::formats
