#include <unistd.h>

#include <iostream>
#include <random>

#include "data/utf8.h"
#include "formats/hub.h"
#include "ops/choose_kernels.h"
#include "runtime/error.h"
#include "runtime/log.h"
#include "runtime/random.h"
#include "settings/command.h"
#include "settings/machine_options.h"
#include "tasks/gpt2/commands.h"
#include "tasks/gpt2/language_model.h"
#include "tasks/weights_room.h"

namespace headroom::tasks {
namespace {

struct GenerateSettings {
  std::string model;
  std::string prompt;
  int64_t length = 200;
  decode::Sampling sampling;
  std::optional<int64_t> seed;
  int64_t samples = 1;
  std::vector<std::string> stops;
  bool interactive = false;
  MachineSettings machine;
};

void declare(settings::Options& options, GenerateSettings& s) {
  options.add(
      s.model,
      {.name = "model", .help = "A run, a model's folder, or a name such as 124M", .positional = true});
  options.add(s.prompt, {"prompt", "The text to continue (default: the start of a document)"});
  options.add(s.length, {.name = "length", .help = "The most tokens to add", .min = 1, .max = 1e7});
  options.add(s.sampling.temperature, {.name = "temperature",
                                       .help = "Higher is more varied; 0 always takes the likeliest token",
                                       .max = 100});
  options.add(s.sampling.top_k, {"top-k", "Choose among this many likeliest tokens; 0: all"});
  options.add(s.sampling.top_p,
              {.name = "top-p",
               .help = "Choose among the likeliest tokens that have this probability together",
               .max = 1});
  options.add(s.sampling.repetition_penalty, {.name = "repetition-penalty",
                                              .help = "Above 1, tokens seen so far are less likely",
                                              .min = 0.01,
                                              .max = 100});
  options.add(s.seed, {"seed", "Makes the text repeatable (default: a new one each time)"});
  options.add(s.samples, {.name = "samples", .help = "How many texts to write", .min = 1, .max = 1e6});
  options.add(s.stops, {"stop", "End before this text; may be given several times"});
  options.add(s.interactive, {"interactive", "Continue each line of standard input"});
  settings::declare(options, s.machine);
}

void write_samples(decode::Decoder& decoder, const GenerateSettings& s, const std::string& prompt,
                   uint64_t seed) {
  if (!data::is_utf8(prompt)) throw BadInput("the prompt is not valid UTF-8");
  decode::Request request{decoder.tokenizer.encode(prompt), s.length, s.sampling, s.stops};
  for (int64_t i = 0; i < s.samples; ++i) {
    if (i > 0) settings::write_output("====================\n");
    request.seed = random_bits(seed, i);
    settings::write_output(prompt);
    decode::generate(decoder, request, settings::write_output);
    settings::write_output("\n");
  }
}

bool ask(std::string& line) {
  if (isatty(STDIN_FILENO) != 0) std::cerr << "> ";
  if (!std::getline(std::cin, line)) return false;
  if (line.ends_with('\r')) line.pop_back();
  return true;
}

}  // namespace

void gpt2_generate(int argc, const char* const* argv) {
  GenerateSettings s;
  settings::Options options("gpt2-generate", "Writes text with a GPT-2 model.");
  declare(options, s);
  options.parse(argc, argv);
  if (s.model.empty())
    throw BadInput("name a run or a model, as in: gpt2-generate 124M --prompt 'Once upon a time'");
  const Machine machine = open_machine(s.machine);
  log_line(machine.describe());

  const fs::path folder = formats::find_model(s.model);
  LanguageModel model(read_gpt2_config(folder), data::ByteBpe(folder));
  const ops::Kernels kernels = ops::choose_kernels(machine);
  allocate_to_run(model.parameters, machine);
  model.load_weights(folder);
  const ops::Context context{.kernels = &kernels, .type = machine.type};
  decode::Decoder decoder = model.decoder(context);

  uint64_t seed = s.seed.value_or(std::random_device()());
  if (!s.interactive) return write_samples(decoder, s, s.prompt, seed);
  if (isatty(STDIN_FILENO) != 0) log("Type a prompt and Enter; Ctrl-D ends");
  for (std::string line; ask(line);) write_samples(decoder, s, s.prompt + line, seed++);
}

}  // namespace headroom::tasks
