#include "tasks/vit/final_scores.h"

#include "ops/choose_kernels.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"
#include "tasks/scores/class_scores.h"
#include "tasks/vit/classifier_weights.h"
#include "train/checkpoints.h"

namespace headroom::tasks {

void report_final_scores(Classifier& model, const data::ImageSet& images, const fs::path& run,
                         const Machine& machine, bool validates) {
  std::vector<std::pair<const char*, const std::vector<data::ImageFile>*>> parts;
  if (validates && !images.validation.empty()) parts.emplace_back("validation", &images.validation);
  if (!images.test.empty()) parts.emplace_back("test", &images.test);
  if (parts.empty()) return;

  const fs::path path = run / "scores.json";
  Json scores{{"step", train::find_model_origin(run).value().step}, {"test_images", images.test.size()}};
  const Json earlier =
      Json::parse(fs::exists(path) ? read_file(path) : "", nullptr, /*allow_exceptions=*/false);
  if (earlier.is_object() && earlier.value("step", Json()) == scores["step"] &&
      earlier.value("test_images", Json()) == scores["test_images"]) {
    return log("Its scores are in {}", path.string());
  }

  load_weights(model, run / "model");
  model.parameters.reset_adapters(0);  // those weights have them merged in
  const ops::Kernels kernels = ops::choose_kernels(machine);
  for (const auto& part : parts) {
    const std::vector<data::ImageFile>& files = *part.second;
    ClassReport report(images.classes, "images");
    model.classify(
        {.kernels = &kernels, .type = machine.type}, std::ssize(files),
        [&](int64_t i) { return images.read(files[i], model.framing()); },
        [&](int64_t i, const ops::Tensor& logits) {
          if (pending_interrupt() != 0)
            throw Error(128 + pending_interrupt(), "Interrupted; the same command scores the model");
          show_status(fmt::format("scoring the {} images: {}%", part.first, 100 * i / std::ssize(files)));
          report.add(files[i].label, logits.argmax().item<int64_t>());
        });
    clear_status();
    fmt::print("{}", report.table(part.first));
    scores[part.first] = report.json();
  }
  std::fflush(stdout);
  write_file(path, scores.dump(1) + "\n");
}

}  // namespace headroom::tasks
