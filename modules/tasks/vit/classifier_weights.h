#pragma once

// A ViT's parameters, to and from the tensors that transformers keeps.

#include "tasks/vit/classifier.h"

namespace headroom::tasks {

// Positions are interpolated to the model's image size. The head is kept if it knows every one of the model's
// labels, and otherwise starts from zero. Returns whether it was kept.
bool load_weights(Classifier& model, const fs::path& folder);

// Random, but with the structure that training would otherwise need many images to find.
void initialise_weights(Classifier& model, uint64_t seed);

// With the adapters merged in.
void save(const Classifier& model, const fs::path& folder);
void save_adapters(const Classifier& model, const fs::path& folder, const std::string& base);

// A backbone such as DINO's has none.
bool has_head(const fs::path& folder);

}  // namespace headroom::tasks
