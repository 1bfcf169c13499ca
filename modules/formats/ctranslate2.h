#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "formats/safetensors.h"

namespace headroom::formats {

// What a CTranslate2 model.bin holds. Its options are variables too: integer tensors with no dimensions.
struct CTranslate2Model {
  std::string architecture;
  uint32_t revision;                            // of the architecture's variable names
  std::map<std::string, at::Tensor> variables;  // fp32, int8 or int16, on any device
  std::map<std::string, std::string> aliases;   // a second name, and the variable that it means
};

void write_ctranslate2(const fs::path& path, const CTranslate2Model& model, const Substitute& substitute);

}  // namespace headroom::formats
