// What vit-classify works with, written to standard output as raw numbers.
//   vit_probe pixels SIDE IMAGE...        the RGB bytes that a model of this size is shown
//   vit_probe corner SIDE IMAGE...        the same, of the upright picture's lower right two thirds
//   vit_probe logits MODEL DEVICE IMAGE   the fp32 logits

#include <cstdio>

#include "ops/choose_kernels.h"
#include "settings/command.h"
#include "tasks/vit/classifier_weights.h"

int main(int argc, char** argv) {
  using namespace headroom;
  return settings::run_command([&] {
    const std::string_view mode = argv[1];
    if (mode != "logits") {
      data::Framing framing{.side = std::stoi(argv[2])};
      if (mode == "corner")
        framing.box = [](int w, int h) { return data::Box{w / 3, h / 3, w - w / 3, h - h / 3}; };
      for (int i = 3; i < argc; ++i) {
        const data::Image image = data::read_image({argv[i]}, framing);
        std::fwrite(image.bytes.data(), 1, image.bytes.size(), stdout);
      }
      return;
    }
    const Machine machine = open_machine({.device = argv[3], .precision = "fp32"});
    tasks::Classifier model(tasks::ClassifierConfig::read(argv[2]), machine);
    model.parameters.allocate(machine.device, machine.type, false);
    tasks::load_weights(model, argv[2]);
    const ops::Kernels kernels = ops::choose_kernels(machine);
    model.classify(
        {.kernels = &kernels}, 1, [&](int64_t) { return data::read_image({argv[4]}, model.framing()); },
        [](int64_t, const at::Tensor& logits) {
          std::fwrite(logits.data_ptr(), 1, logits.nbytes(), stdout);
        });
  });
}
