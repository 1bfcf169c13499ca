#include <sys/file.h>

#include "data/example_images.h"
#include "formats/hub.h"
#include "runtime/log.h"
#include "tasks/vit/commands.h"
#include "tasks/vit/final_scores.h"
#include "tasks/vit/vit_settings.h"
#include "train/trainer.h"

namespace headroom::tasks {
namespace {

std::string data_name(const std::string& folder) {
  if (folder.empty()) return "example";
  return (fs::absolute(folder) / "").lexically_normal().parent_path().filename();
}

// What depends only on the command, and must be settled before it is compared with an earlier run's.
void normalise(VitSettings& s, const settings::Options& options) {
  if (!options.given("folder") && data::holds_image_classes(".")) s.folder = ".";
  if (s.model.empty()) s.model = s.train.from_scratch || s.folder.empty() ? mini_vit : "B/16";
  if (s.model == mini_vit) s.train.from_scratch = true;
  if (s.model != mini_vit && !(s.train.from_scratch && vit_preset(s.model)))
    s.model = formats::canonical_model_name(pretrained_vit(s.model));
  if (s.train.out.empty()) s.train.out = "runs/vit-" + data_name(s.folder);
}

fs::path example_folder() {
  log("No images were given or found here, so this trains on a small built-in example. For your own: "
      "vit-train FOLDER");
  fs::path folder = cache_folder() / "shapes";
  fs::create_directories(cache_folder());
  const File turn(cache_folder(), File::Mode::read);  // torchrun starts all ranks at once
  flock(turn.descriptor(), LOCK_EX);
  if (!fs::exists(folder)) write_folder(folder, data::write_example_images);
  return folder;
}

}  // namespace

void vit_train(int argc, const char* const* argv) {
  VitSettings s;
  settings::Options options(
      "vit-train",
      "Trains an image classifier on your pictures, and leaves a model that transformers loads.");
  declare(options, s);
  options.parse(argc, argv);
  normalise(s, options);
  train::RunFolder run(options, s.train, "vit");
  const Machine machine = train::open_machine(s.train);

  const auto seed = static_cast<uint64_t>(s.train.seed);
  const data::ImageSet images(
      {s.folder.empty() ? example_folder() : fs::path(s.folder), s.val_fraction, seed, machine.threads});
  log_line(images.describe());
  const int64_t skipped_at_first = images.skipped();

  const bool random_weights = s.train.from_scratch && run.own_model().empty();
  const std::string weights = run.own_model().empty() ? s.model : run.own_model().string();
  const bool preset = random_weights && (s.model == mini_vit || vit_preset(s.model));
  // The weights wait until the memory has been checked.
  const fs::path source = preset ? "" : formats::find_model(weights, /*with_weights=*/false);
  Classifier model(choose_config(s, images, source, random_weights), machine);
  const models::VitConfig& config = model.network.config();
  if (s.model == mini_vit) train::prefer_muon(options, s.train);
  fill_defaults(s, config, std::ssize(images.train), machine);
  set_rates(s, model);
  log("Model {0}: {1} parameters{2}, {3} x {3} pixels in patches of {4}{5}", s.model,
      format_count(model.parameters.count()), s.train.from_scratch ? " from scratch" : "", config.image_size,
      config.patch,
      config.frozen > 0 ? fmt::format(", {} of {} blocks frozen", config.frozen, config.layers) : "");
  s.tuning.apply(model.parameters, "head.");

  ImageTask task(model, images,
                 {recipe_of(s), *s.train.batch_size, seed, random_weights ? "" : weights,
                  s.train.from_scratch ? "" : s.model});
  if (task.repeats_rare_classes())
    log("Rare classes are drawn half as often as the largest (--no-balance stops it)");
  train::run_trainer(task, s.train, machine, run);
  if (s.train.dry_run || s.train.eval_only) return;
  report_final_scores(model, images, run.path(), machine, *s.train.eval_every > 0);
  if (images.skipped() > skipped_at_first)
    log("Skipped in all: {} bad images", format_count(images.skipped()));
  log("To classify with it: vit-classify {} IMAGE...", train::shell_word(s.train.out));
}

}  // namespace headroom::tasks
