// gpt2_logits MODEL DEVICE TEXT: writes the fp32 logits after each token of the text, read through the KV
// cache.

#include <cstdio>

#include "ops/choose_kernels.h"
#include "settings/command.h"
#include "tasks/gpt2/language_model.h"

int main(int /*argc*/, char** argv) {
  using namespace headroom;
  return settings::run_command([&] {
    const Machine machine = open_machine({.device = argv[2], .precision = "fp32"});
    tasks::LanguageModel model(tasks::read_gpt2_config(argv[1]), data::ByteBpe(argv[1]));
    model.parameters.allocate(machine.device, machine.type, false);
    model.load_weights(argv[1]);
    const ops::Kernels kernels = ops::choose_kernels(machine);
    nn::KvCache cache = model.network.make_cache();
    for (const int32_t id : model.tokenizer.encode(argv[3])) {
      const at::Tensor logits = model.network.next_logits({.kernels = &kernels}, {&id, 1}, cache).cpu();
      std::fwrite(logits.data_ptr(), 1, logits.nbytes(), stdout);
    }
  });
}
