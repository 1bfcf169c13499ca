#include <mutex>

#include "data/input_files.h"
#include "formats/hub.h"
#include "ops/choose_kernels.h"
#include "runtime/error.h"
#include "runtime/log.h"
#include "settings/command.h"
#include "settings/machine_options.h"
#include "tasks/vit/classifier_weights.h"
#include "tasks/vit/commands.h"
#include "tasks/weights_room.h"

namespace headroom::tasks {
namespace {

struct ClassifySettings {
  std::vector<std::string> paths;
  int64_t top_k = 1;
  MachineSettings machine;
};

std::vector<data::ImageFile> gather_images(const std::vector<std::string>& paths) {
  std::vector<data::ImageFile> files;
  for (const std::string& path : paths) {
    const size_t before = files.size();
    for (const data::InputFile& file : data::find_input_files({path})) {
      if (file.named || data::looks_like_image(file.path)) files.push_back({file.path});
    }
    if (files.size() == before) throw BadInput("there are no images in {}", path);
  }
  return files;
}

}  // namespace

void vit_classify(int argc, const char* const* argv) {
  ClassifySettings s;
  settings::Options options("vit-classify",
                            "Prints a line for each image: its path, a label and its probability.");
  options.add(s.paths,
              {.name = "paths",
               .help = "A run, a model's folder or a name such as B/16; then images, folders or globs",
               .positional = true});
  options.add(s.top_k, {.name = "top-k", .help = "How many labels a line has, likeliest first", .min = 1});
  settings::declare(options, s.machine);
  options.parse(argc, argv);
  if (s.paths.size() < 2)
    throw BadInput("name a run or a model, then images, as in: vit-classify runs/vit-pets photo.jpg");
  const std::vector<data::ImageFile> files = gather_images({s.paths.begin() + 1, s.paths.end()});
  const Machine machine = open_machine(s.machine);
  log_line(machine.describe());

  const fs::path folder = formats::find_model(pretrained_vit(s.paths[0]));
  Classifier model(ClassifierConfig::read(folder), machine);
  if (!has_head(folder))
    throw BadInput("{0} has no classifier; train one with: vit-train FOLDER --model {0}", s.paths[0]);
  const ops::Kernels kernels = ops::choose_kernels(machine);
  allocate_to_run(model.parameters, machine);
  load_weights(model, folder);

  std::mutex mutex;
  int64_t skipped = 0;
  const auto read = [&](int64_t i) -> std::optional<data::Image> {
    try {
      return data::read_image(files[i], model.framing());
    } catch (const BadInput& error) {
      const std::lock_guard lock(mutex);
      log("warning: skipping {}: {}", files[i].path, error.what());
      ++skipped;
      return {};
    }
  };
  model.classify({.kernels = &kernels, .type = machine.type}, std::ssize(files), read,
                 [&](int64_t i, const ops::Tensor& logits) {
                   settings::write_output(model.describe(files[i], logits, s.top_k) + "\n");
                 });
  std::fflush(stdout);
  if (skipped > 0)
    throw BadInput("{} of {} images could not be read", format_count(skipped),
                   format_count(std::ssize(files)));
}

}  // namespace headroom::tasks
