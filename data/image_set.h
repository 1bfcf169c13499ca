#pragma once

#include <mutex>
#include <set>

#include "data/image_layout.h"

namespace headroom::data {

struct ImageSetSpec {
  fs::path folder;
  std::optional<double> val_fraction;  // where there is no validation folder; default: a tenth, within bounds
  uint64_t seed = 0;
  int threads = 1;
};

// A classification data set, as names of files. Its labels are the training classes that have a good image.
class ImageSet {
 public:
  // Decodes the images to find the bad ones; of a large set, only a sample.
  explicit ImageSet(const ImageSetSpec& spec);

  // Nothing if the file is bad. It is then named once, and too many such are a BadInput. Thread-safe.
  [[nodiscard]] std::optional<Image> read(const ImageFile& file, const Framing& framing) const;

  [[nodiscard]] int64_t skipped() const;
  [[nodiscard]] std::vector<int64_t> training_counts() const;  // by class
  [[nodiscard]] std::string describe() const;

  std::vector<std::string> classes;
  std::vector<ImageFile> train, validation, test;  // each in order of label
  int typical_side = 0;                            // the median of the images' longer sides
  std::string fingerprint;                         // of names, labels and sizes

 private:
  void drop_bad_images(ImageLayout& layout, int threads);
  void skip(const ImageFile& file, const std::string& cause) const;
  void refuse_if_many(int64_t looked_at) const;
  [[nodiscard]] std::vector<ImageFile> relabel(LabelledImages images, std::string_view part) const;
  void hold_out(const ImageSetSpec& spec);

  int64_t found_ = 0;
  mutable std::mutex mutex_;
  mutable std::set<std::string> skipped_;
};

// The endless order in which training meets the images: shuffled passes, in which a rare class may repeat.
class ImageOrder {
 public:
  // If `balanced`, no class is drawn less than half as often as the largest.
  ImageOrder(const std::vector<int64_t>& counts, bool balanced, uint64_t seed);

  // A place in the list of images, which is in order of label.
  [[nodiscard]] int64_t operator[](int64_t draw) const;
  [[nodiscard]] bool repeats() const { return pass_starts_.back() > list_starts_.back(); }

 private:
  std::vector<int64_t> list_starts_{0}, pass_starts_{0};  // of each class, then the end
  uint64_t seed_;
};

}  // namespace headroom::data
