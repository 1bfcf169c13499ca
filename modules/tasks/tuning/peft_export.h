#pragma once

#include <functional>

#include "ops/parameters.h"
#include "runtime/files.h"

namespace headroom::tasks {

// How a model's parameters appear in transformers.
struct PeftLayout {
  std::string base;  // the name or folder of the model that the adapters belong to
  // The modules that a matrix stands for. Several share its rows evenly.
  std::function<std::vector<std::string>(const std::string& parameter)> modules;
  bool transposed = false;                   // the modules keep [inputs, outputs]
  std::map<std::string, ops::Tensor> whole;  // what is trained beside the adapters, as MODULE.PART
  std::string task_type;                     // PEFT's, if it has one
};

// Writes the adapters, if there are any, to adapter/ in a model's folder, as PEFT saves them.
void export_adapters(const fs::path& model, const ops::Parameters& parameters, const PeftLayout& layout);

}  // namespace headroom::tasks
