#include "data/image_layout.h"

#include <strings.h>

#include <algorithm>
#include <array>

#include "data/input_files.h"
#include "data/text_reader.h"
#include "data/utf8.h"
#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

// Empty if there is none. Case does not matter.
fs::path subfolder(const fs::path& root, std::initializer_list<const char*> names) {
  fs::path found;
  for (const fs::directory_entry& entry : fs::directory_iterator(root)) {
    const auto matches = [&](const char* name) {
      return strcasecmp(name, entry.path().filename().c_str()) == 0;
    };
    if (std::ranges::none_of(names, matches) || !entry.is_directory()) continue;
    if (!found.empty())
      throw BadInput("{} and {} are both there; keep one, or merge them", found.string(),
                     entry.path().string());
    found = entry;
  }
  return found;
}

fs::path validation_folder(const fs::path& root) { return subfolder(root, {"val", "valid", "validation"}); }
fs::path test_folder(const fs::path& root) { return subfolder(root, {"test", "testing"}); }

// With no classes in it and no other part beside it, train/ is itself a class, like bus/ and car/.
fs::path training_folder(const fs::path& root) {
  fs::path train = subfolder(root, {"train", "training"});
  if (train.empty() || !validation_folder(root).empty() || !test_folder(root).empty()) return train;
  const auto is_class = [](const fs::directory_entry& entry) {
    return entry.is_directory() && !is_litter(entry);
  };
  return std::ranges::any_of(fs::directory_iterator(train), is_class) ? train : fs::path();
}

LabelledImages read_class_folders(const fs::path& folder) {
  LabelledImages images;
  if (folder.empty()) return images;
  const size_t prefix = (folder / "").native().size();
  int64_t loose = 0;
  for (const fs::path& path : files_under(folder)) {
    if (!looks_like_image(path)) continue;
    const size_t slash = path.native().find('/', prefix);
    if (slash == std::string::npos) {
      ++loose;
      continue;
    }
    const std::string name = path.native().substr(prefix, slash - prefix);
    if (!is_utf8(name) || name.find_first_of("\t\r\n") != std::string::npos) {
      throw BadInput("the name of the class folder {} is not one line of UTF-8 text; rename it",
                     (folder / name).string());
    }
    if (images.classes.empty() || images.classes.back() != name) images.classes.push_back(name);
    std::error_code broken_link;  // reading it will say so
    const uintmax_t bytes = fs::file_size(path, broken_link);
    images.files.push_back({path, static_cast<int32_t>(images.classes.size() - 1),
                            broken_link ? 0 : static_cast<int64_t>(bytes)});
  }
  if (loose > 0) {
    log("warning: leaving out {} image{} directly in {}, where no class folder gives a label",
        format_count(loose), loose == 1 ? "" : "s", folder.string());
  }
  return images;
}

// A record is `label_bytes`, of which the last is the label, and then the pixels.
struct CifarKind {
  const char *names, *train, *test;  // `train` is how the files' names begin
  int64_t label_bytes;
  size_t classes;
};
constexpr std::array<CifarKind, 2> cifar_kinds{{{"batches.meta.txt", "data_batch_", "test_batch.bin", 1, 10},
                                                {"fine_label_names.txt", "train", "test.bin", 2, 100}}};

std::vector<fs::path> cifar_batches(const fs::path& root, const CifarKind& kind) {
  std::vector<fs::path> batches;
  for (const fs::path& path : fs::directory_iterator(root)) {
    if (path.filename().native().starts_with(kind.train) && path.extension() == ".bin")
      batches.push_back(path);
  }
  std::ranges::sort(batches);
  return batches;
}

std::vector<std::string> cifar_classes(const fs::path& root, const CifarKind& kind) {
  std::vector<std::string> names;
  if (!fs::exists(root / kind.names)) {
    for (size_t i = 0; i < kind.classes; ++i) names.push_back(std::to_string(i));
    return names;
  }
  TextReader reader(root / kind.names, always_utf8, LoneReturn::ends_line);
  for (std::string line; reader.next_line(line);) {
    if (!trimmed(line).empty()) names.emplace_back(trimmed(line));
  }
  return names;
}

void add_cifar_batch(const fs::path& path, const CifarKind& kind, LabelledImages& images) {
  const File file(path, File::Mode::read);
  const int64_t record = kind.label_bytes + cifar_bytes, size = file.size();
  if (size % record != 0) {
    throw BadInput("{} is cut short, or is not CIFAR's binary version, whose records have {} bytes",
                   path.string(), record);
  }
  for (int64_t pixels = kind.label_bytes; pixels < size; pixels += record) {
    uint8_t label = 0;
    file.read_at(pixels - 1, &label, 1);
    if (label >= images.classes.size())
      throw BadInput("{} has the label {}, but there are {} classes", path.string(), label,
                     images.classes.size());
    images.files.push_back({path, label, record, pixels});
  }
}

ImageLayout read_cifar(const fs::path& root, const CifarKind& kind) {
  ImageLayout layout;
  layout.train.classes = layout.test.classes = cifar_classes(root, kind);
  for (const fs::path& batch : cifar_batches(root, kind)) add_cifar_batch(batch, kind, layout.train);
  if (fs::exists(root / kind.test)) add_cifar_batch(root / kind.test, kind, layout.test);
  return layout;
}

}  // namespace

ImageLayout find_images(const fs::path& root) try {
  if (!fs::exists(root)) throw BadInput("there is no folder {}", root.string());
  if (!fs::is_directory(root)) {
    throw BadInput(
        "{} is a file; give a folder that has a folder of images for each class. Unpack an archive first",
        root.string());
  }
  if (fs::is_regular_file(root / "data_batch_1") || fs::is_regular_file(root / "train"))
    throw BadInput("{} holds CIFAR's Python version; download the binary version", root.string());
  for (const CifarKind& kind : cifar_kinds) {
    if (!cifar_batches(root, kind).empty()) return read_cifar(root, kind);
  }
  const fs::path train = training_folder(root);
  if (train.empty()) return {.train = read_class_folders(root)};
  return {read_class_folders(train), read_class_folders(validation_folder(root)),
          read_class_folders(test_folder(root))};
} catch (const fs::filesystem_error& error) {
  throw BadInput("cannot read {}: {}", error.path1().string(), error.code().message());
}

bool holds_image_classes(const fs::path& root) {
  if (std::ranges::any_of(cifar_kinds, [&](const CifarKind& kind) { return fs::exists(root / kind.names); }))
    return true;
  const auto holds_images = [](const fs::path& folder) {
    std::error_code not_a_folder;
    return !is_litter(folder) &&
           std::ranges::any_of(fs::directory_iterator(folder, not_a_folder), has_image_extension);
  };
  const fs::path train = training_folder(root);
  return std::ranges::count_if(fs::directory_iterator(train.empty() ? root : train), holds_images) >= 2;
}

}  // namespace headroom::data
