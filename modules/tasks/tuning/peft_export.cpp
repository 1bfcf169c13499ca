#include "tasks/tuning/peft_export.h"

#include <set>

#include "formats/safetensors.h"
#include "runtime/json.h"

namespace headroom::tasks {

void export_adapters(const fs::path& model, const ops::Parameters& parameters, const PeftLayout& layout) {
  const std::string prefix = "base_model.model.";
  std::map<std::string, ops::Tensor> tensors;
  std::vector<std::string> targets;
  const ops::Adapter* any = nullptr;
  for (const auto& entry : parameters.entries()) {
    if (entry.parameter.adapter == nullptr) continue;
    any = entry.parameter.adapter;
    const std::vector<std::string> modules = layout.modules(entry.spec.name);
    const std::vector<ops::Tensor> ups = any->up.value.chunk(std::ssize(modules));
    for (size_t i = 0; i < modules.size(); ++i) {
      tensors[prefix + modules[i] + ".lora_A.weight"] = any->down.value;
      tensors[prefix + modules[i] + ".lora_B.weight"] = ups[i];
      targets.push_back(modules[i]);
    }
  }
  if (any == nullptr) return;
  std::set<std::string> saved;
  for (const auto& [name, tensor] : layout.whole) {
    tensors[prefix + name] = tensor;
    saved.insert(name.substr(0, name.rfind('.')));
  }

  const int64_t rank = any->down.value.size(0);
  const fs::path in_run = fs::path(layout.base) / "model";
  const Json config{
      {"peft_type", "LORA"},
      {"task_type", layout.task_type.empty() ? Json() : Json(layout.task_type)},
      {"base_model_name_or_path", fs::exists(in_run / "config.json") ? in_run.string() : layout.base},
      {"r", rank},
      {"lora_alpha", any->scale * static_cast<double>(rank)},
      {"lora_dropout", 0.0},
      {"bias", "none"},
      {"fan_in_fan_out", layout.transposed},
      {"inference_mode", true},
      {"modules_to_save", saved.empty() ? Json() : Json(saved)},
      {"target_modules", targets}};
  const fs::path folder = model / "adapter";
  fs::create_directories(folder);
  write_json(folder / "adapter_config.json", config);
  formats::write_tensors(folder / "adapter_model.safetensors", tensors);
}

}  // namespace headroom::tasks
