#include "tasks/vit/final_scores.h"

#include "data/png_writer.h"
#include "ops/choose_kernels.h"
#include "report/page.h"
#include "runtime/interrupt.h"
#include "runtime/log.h"
#include "settings/command.h"
#include "tasks/scores/class_scores.h"
#include "tasks/vit/classifier_weights.h"
#include "train/checkpoints.h"

namespace headroom::tasks {
namespace {

// The pictures whose own label the model finds least likely. Many are labelled wrongly.
class Mistakes {
 public:
  void add(const data::ImageFile& file, const ops::Tensor& logits) {
    constexpr size_t kept = 12;
    const auto guess = logits.argmax().item<int64_t>();
    if (guess == file.label) return;
    const ops::Tensor logs = logits.log_softmax(0);
    worst_.insert({logs[file.label].item<double>(), {&file, guess, logs[guess].exp().item<double>()}});
    if (worst_.size() > kept) worst_.erase(std::prev(worst_.end()));
  }

  // Writes them small, as 1.png and so on, and returns their list.
  [[nodiscard]] Json save(const fs::path& folder, const data::ImageSet& images) const {
    Json list = Json::array();
    write_folder(folder, [&](const fs::path& draft) {
      for (const auto& [log, mistake] : worst_) {
        const std::optional<data::Image> picture = images.read(*mistake.file, {.side = 128});
        if (!picture) continue;
        list.push_back({{"file", mistake.file->name()},
                        {"label", images.classes[mistake.file->label]},
                        {"guess", images.classes[mistake.guess]},
                        {"probability", mistake.probability}});
        data::write_png(draft / fmt::format("{}.png", list.size()), *picture);
      }
    });
    return list;
  }

 private:
  struct Mistake {
    const data::ImageFile* file;
    int64_t guess;
    double probability;
  };
  std::multimap<double, Mistake> worst_;
};

}  // namespace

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
    report::write_page(run, report::Stage::scored);
    return log("Its scores are in {}", path.string());
  }

  load_weights(model, run / "model");
  model.parameters.reset_adapters(0);  // those weights have them merged in
  const ops::Kernels kernels = ops::choose_kernels(machine);
  Mistakes mistakes;
  for (const auto& part : parts) {
    const std::vector<data::ImageFile>& files = *part.second;
    ClassReport by_class(images.classes, "images");
    model.classify(
        {.kernels = &kernels, .type = machine.type}, std::ssize(files),
        [&](int64_t i) { return images.read(files[i], model.framing()); },
        [&](int64_t i, const ops::Tensor& logits) {
          if (pending_interrupt() != 0)
            throw Error(128 + pending_interrupt(), "Interrupted; the same command scores the model");
          show_status(fmt::format("scoring the {} images: {}%", part.first, 100 * i / std::ssize(files)));
          by_class.add(files[i].label, logits.argmax().item<int64_t>());
          mistakes.add(files[i], logits);
        });
    clear_status();
    settings::write_output(by_class.table(part.first));
    scores[part.first] = by_class.json();
  }
  std::fflush(stdout);
  scores["mistakes"] = mistakes.save(run / "mistakes", images);
  write_file(path, scores.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
  report::write_page(run, report::Stage::scored);
}

}  // namespace headroom::tasks
