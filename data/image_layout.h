#pragma once

// Where a data set's images are, and what their labels are called. No image is decoded here.

#include "data/image_file.h"

namespace headroom::data {

// A label is a place in `classes`.
struct LabelledImages {
  std::vector<std::string> classes;
  std::vector<ImageFile> files;
};

struct ImageLayout {
  LabelledImages train, validation, test;
};

// Reads a folder for each class, alone or under train/, val/ and test/; or CIFAR's binary files.
ImageLayout find_images(const fs::path& root);

// A quick look, no deeper than the class folders, for data that nobody has named.
bool holds_image_classes(const fs::path& root);

}  // namespace headroom::data
