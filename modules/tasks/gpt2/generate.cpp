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
#include "tasks/gpt2/gpt2_simple.h"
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
  bool interactive = false, include_prompt = true;
  std::string separator = "====================", output;
  SimpleRunName run;
  MachineSettings machine;
};

void declare(settings::Options& options, GenerateSettings& s) {
  options.add(s.model, {.name = "model",
                        .help = "A run, a model's folder, or a name such as 124M",
                        .positional = true,
                        .alias = "model-name"});
  options.add(s.prompt, {.name = "prompt",
                         .help = "The text to continue (default: the start of a document)",
                         .alias = "prefix"});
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
  options.add(
      s.samples,
      {.name = "samples", .help = "How many texts to write", .min = 1, .max = 1e6, .alias = "nsamples"});
  options.add(
      s.stops,
      {.name = "stop", .help = "End before this text; may be given several times", .alias = "truncate"});
  options.add(s.include_prompt, {.name = "include-prompt",
                                 .help = "Start each text with the prompt; =false leaves it out",
                                 .alias = "include-prefix"});
  options.add(s.separator, {.name = "separator", .help = "The line between texts", .alias = "sample-delim"});
  options.add(s.output, {.name = "output",
                         .help = "The file to write (default: standard output)",
                         .alias = "destination-path"});
  options.add(s.interactive, {"interactive", "Continue each line of standard input"});
  settings::declare(options, s.machine);
  s.run.declare(options);
}

void write_samples(decode::Decoder& decoder, const GenerateSettings& s, const std::string& prompt,
                   uint64_t seed, const std::function<void(std::string_view)>& write) {
  if (!data::is_utf8(prompt)) throw BadInput("the prompt is not valid UTF-8");
  decode::Request request{decoder.tokenizer.encode(prompt), s.length, s.sampling, s.stops};
  for (int64_t i = 0; i < s.samples; ++i) {
    if (i > 0) write(s.separator.ends_with('\n') ? s.separator : s.separator + "\n");
    request.seed = random_bits(seed, i);
    if (s.include_prompt) write(prompt);
    decode::generate(decoder, request, write);
    write("\n");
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
  settings::Options options("gpt2-generate", "Writes text with a GPT-2 model.",
                            "RUN --prompt 'Once upon a time'");
  declare(options, s);
  options.parse(argc, argv);
  s.run.apply(options, "model");
  if (s.model.empty())
    throw BadInput("name a run or a model, as in: gpt2-generate 124M --prompt 'Once upon a time'");
  const Machine machine = open_machine(s.machine);
  log_line(machine.describe());

  const fs::path folder = formats::find_model(s.model);
  const models::Gpt2Config config = read_gpt2_config(folder);  // first, as it names a model of another kind
  LanguageModel model(config, data::ByteBpe(folder));
  ops::Kernels kernels = ops::choose_kernels(machine);
  const int64_t room = allocate_to_run(model.parameters, machine);
  // One row gains only from the smaller weights, and repays packing them after some 40 tokens.
  if (machine.integer_bits == 16 && (s.interactive || s.samples * s.length > 40))
    keep_weights_packed(kernels, model.parameters, machine, room);
  model.load_weights(folder);
  const ops::Context context{.kernels = &kernels, .type = machine.type};
  decode::Decoder decoder = model.decoder(context);

  uint64_t seed = s.seed.value_or(std::random_device()());
  std::optional<File> file;
  if (!s.output.empty()) file.emplace(s.output, File::Mode::create);
  const auto write = [&](std::string_view piece) {
    file ? file->write(piece) : settings::write_output(piece);
  };
  if (!s.interactive) return write_samples(decoder, s, s.prompt, seed, write);
  if (isatty(STDIN_FILENO) != 0) log("Type a prompt and Enter; Ctrl-D ends");
  for (std::string line; ask(line);) write_samples(decoder, s, s.prompt + line, seed++, write);
}

}  // namespace headroom::tasks
