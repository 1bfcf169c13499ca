#include "data/image_set.h"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "data/in_parallel.h"
#include "runtime/error.h"
#include "runtime/log.h"
#include "runtime/random.h"

namespace headroom::data {
namespace {

constexpr int64_t checked_bytes = 64 << 20;  // about a second's decoding
constexpr int64_t least_file_cost = 4096;
constexpr size_t most_listed = 12;

std::string list_some(const std::vector<std::string>& names) {
  if (names.size() <= most_listed) return fmt::format("{}", fmt::join(names, ", "));
  return fmt::format("{} and {} more", fmt::join(names.begin(), names.begin() + most_listed, ", "),
                     format_count(std::ssize(names) - most_listed));
}

std::vector<int64_t> count_labels(const std::vector<ImageFile>& files, size_t classes) {
  std::vector<int64_t> counts(classes);
  for (const ImageFile& file : files) ++counts[file.label];
  return counts;
}

// Those that have images, or those that have none.
std::vector<std::string> classes_in(const std::vector<ImageFile>& files,
                                    const std::vector<std::string>& classes, bool present) {
  const std::vector<int64_t> counts = count_labels(files, classes.size());
  std::vector<std::string> names;
  for (size_t i = 0; i < classes.size(); ++i) {
    if ((counts[i] > 0) == present) names.push_back(classes[i]);
  }
  return names;
}

}  // namespace

ImageSet::ImageSet(const ImageSetSpec& spec) {
  ImageLayout layout = find_images(spec.folder);
  drop_bad_images(layout, spec.threads);
  classes = classes_in(layout.train.files, layout.train.classes, true);
  if (classes.size() < 2) {
    throw BadInput(
        "{} has {}. Training needs a folder of images for each of two or more classes, as in cats/1.jpg and "
        "dogs/1.jpg",
        spec.folder.string(),
        classes.empty() ? "no class folder with a readable image" : "only the class " + classes[0]);
  }
  train = relabel(std::move(layout.train), "training");
  validation = relabel(std::move(layout.validation), "validation");
  test = relabel(std::move(layout.test), "test");
  if (validation.empty()) {
    hold_out(spec);
  } else if (spec.val_fraction) {
    throw BadInput("--val-fraction is for data with no validation folder, and {} has one",
                   spec.folder.string());
  }
  const std::vector<std::string> unscored = classes_in(validation, classes, false);
  if (!validation.empty() && !unscored.empty())
    log("warning: no validation image shows {}", list_some(unscored));

  uint64_t hash = 0;
  const size_t prefix = (spec.folder / "").native().size();
  for (const auto* part : {&train, &validation}) {
    for (const ImageFile& file : *part) {
      const std::string line =
          fmt::format("{} {} {}", file.path.substr(prefix), classes[file.label], file.bytes);
      hash = XXH3_64bits_withSeed(line.data(), line.size(), hash);
    }
  }
  fingerprint = fmt::format("{:016x}", hash);
}

void ImageSet::drop_bad_images(ImageLayout& layout, int threads) {
  const std::array parts{&layout.train.files, &layout.validation.files, &layout.test.files};
  int64_t cost = 0;
  for (const auto* part : parts) {
    for (const ImageFile& file : *part) cost += std::max(file.bytes, least_file_cost);
  }
  std::vector<const ImageFile*> sample;
  for (const auto* part : parts) {
    for (const ImageFile& file : *part) {
      if (found_++ % (1 + cost / checked_bytes) == 0) sample.push_back(&file);
    }
  }

  std::vector<int> sides(sample.size());
  std::vector<std::string> causes(sample.size());
  in_parallel(std::ssize(sample), threads, [&](int64_t i) {
    const auto whole = [&](int width, int height) {
      sides[i] = std::max(width, height);
      return Box{0, 0, width, height};
    };
    try {
      read_image(*sample[i], {.side = cifar_side, .box = whole, .detail = 1});
    } catch (const BadInput& error) {
      causes[i] = error.what();
      sides[i] = 0;
    }
  });
  for (size_t i = 0; i < sample.size(); ++i) {
    if (causes[i].empty()) continue;
    skip(*sample[i], causes[i]);
    refuse_if_many(std::ssize(sample));
  }
  for (auto* part : parts)
    std::erase_if(*part, [&](const ImageFile& file) { return skipped_.contains(file.name()); });

  std::erase(sides, 0);
  std::ranges::sort(sides);
  if (!sides.empty()) typical_side = sides[sides.size() / 2];
}

void ImageSet::skip(const ImageFile& file, const std::string& cause) const {
  const std::lock_guard lock(mutex_);
  if (skipped_.insert(file.name()).second) log("warning: skipping {}: {}", file.name(), cause);
}

void ImageSet::refuse_if_many(int64_t looked_at) const {
  if (const int64_t bad = skipped(); bad > std::max<int64_t>(10, looked_at / 20)) {
    throw BadInput(
        "at least {} of {} images cannot be read, which is too many to skip; convert or remove them",
        format_count(bad), format_count(looked_at));
  }
}

std::optional<Image> ImageSet::read(const ImageFile& file, const Framing& framing) const {
  try {
    return read_image(file, framing);
  } catch (const BadInput& error) {
    skip(file, error.what());
  }
  refuse_if_many(found_);
  return {};
}

int64_t ImageSet::skipped() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(skipped_);
}

std::vector<ImageFile> ImageSet::relabel(LabelledImages images, std::string_view part) const {
  std::map<std::string, int32_t> labels;
  for (const std::string& name : classes) labels.emplace(name, labels.size());
  std::vector<std::string> strays = classes_in(images.files, images.classes, true);
  std::erase_if(strays, [&](const std::string& name) { return labels.contains(name); });
  if (!strays.empty())
    log("warning: leaving out the {} images of {}, which no training image shows", part, list_some(strays));
  std::erase_if(images.files,
                [&](const ImageFile& file) { return !labels.contains(images.classes[file.label]); });
  for (ImageFile& file : images.files) file.label = labels.at(images.classes[file.label]);
  std::ranges::stable_sort(images.files, {}, &ImageFile::label);
  return std::move(images.files);
}

// Each class gives its share, and at least one image, but keeps one to learn from.
void ImageSet::hold_out(const ImageSetSpec& spec) {
  const double fraction = spec.val_fraction.value_or(std::min(0.1, 5000 / static_cast<double>(train.size())));
  if (fraction == 0) return;
  const std::vector<int64_t> counts = training_counts();
  std::vector<int64_t> seen(counts.size());
  for (ImageFile& file : std::exchange(train, {})) {
    const int64_t count = counts[file.label];
    const int64_t share = std::max<int64_t>(1, std::llround(fraction * static_cast<double>(count)));
    const int64_t rank =
        permute(seen[file.label]++, count, random_bits(spec.seed, Stream::split, file.label));
    (rank < std::min(share, count - 1) ? validation : train).push_back(std::move(file));
  }
}

std::vector<int64_t> ImageSet::training_counts() const { return count_labels(train, classes.size()); }

std::string ImageSet::describe() const {
  std::string text = fmt::format("Images: {} to train on, {} to validate", format_count(std::ssize(train)),
                                 format_count(std::ssize(validation)));
  if (!test.empty()) text += fmt::format(", {} to test", format_count(std::ssize(test)));
  if (skipped() > 0) text += fmt::format(", {} skipped", format_count(skipped()));

  const std::vector<int64_t> counts = training_counts();
  std::multimap<int64_t, std::string> by_count;
  for (size_t i = 0; i < classes.size(); ++i) by_count.emplace(counts[i], classes[i]);
  std::vector<std::string> entries;
  entries.reserve(by_count.size());
  for (const auto& [count, name] : by_count)
    entries.push_back(fmt::format("{} ({})", name, format_count(count)));
  text += fmt::format("\n{} classes: {}", format_count(std::ssize(classes)), list_some(entries));
  return entries.size() > most_listed ? text + ", up to " + entries.back() : text;
}

ImageOrder::ImageOrder(const std::vector<int64_t>& counts, bool balanced, uint64_t seed) : seed_(seed) {
  const int64_t least = balanced ? (std::ranges::max(counts) + 1) / 2 : 0;
  for (const int64_t count : counts) {
    list_starts_.push_back(list_starts_.back() + count);
    pass_starts_.push_back(pass_starts_.back() + std::max(count, least));
  }
}

int64_t ImageOrder::operator[](int64_t draw) const {
  const int64_t length = pass_starts_.back(), pass = draw / length;
  const int64_t place = permute(draw % length, length, random_bits(seed_, Stream::order, pass));
  const int64_t label = std::ranges::upper_bound(pass_starts_, place) - pass_starts_.begin() - 1;
  // The images that get one repeat more than the others take turns, from pass to pass.
  const int64_t turn = place - pass_starts_[label] + pass * (pass_starts_[label + 1] - pass_starts_[label]);
  return list_starts_[label] + turn % (list_starts_[label + 1] - list_starts_[label]);
}

}  // namespace headroom::data
