#include <unistd.h>

#include "data/text_reader.h"
#include "ops/choose_kernels.h"
#include "runtime/log.h"
#include "settings/command.h"
#include "settings/machine_options.h"
#include "tasks/nlu/answer.h"
#include "tasks/nlu/commands.h"
#include "tasks/nlu/interpreter.h"
#include "tasks/weights_room.h"

namespace headroom::tasks {
namespace {

struct ParseSettings {
  std::string model;
  std::string input = "/dev/stdin";
  std::string encoding = "utf-8";
  AnswerSettings answer;
  MachineSettings machine{.threads = 1};  // an utterance is too little work to share
};

}  // namespace

void nlu_parse(int argc, const char* const* argv) {
  ParseSettings s;
  settings::Options options("nlu-parse",
                            "Prints the intent and entities of each line, as a line of Rasa's JSON.",
                            "RUN <<< 'a message'");
  options.add(s.model, {.name = "model", .help = "A run or a model's folder", .positional = true});
  options.add(s.input, {"input", "An utterance a line"});
  options.add(s.encoding, {"encoding", "Of the input"});
  declare(options, s.answer);
  settings::declare(options, s.machine);
  options.parse(argc, argv);
  if (s.model.empty()) throw BadInput("name a run or a model, as in: nlu-parse runs/nlu-example");
  const fs::path folder = find_nlu_model(s.model);
  const Machine machine = open_machine(s.machine);
  log_line(machine.describe());

  Interpreter model(NluConfig::read(folder));
  AnswerSettings& answer = model.config.answer;
  if (options.given("fallback-threshold")) answer.fallback_threshold = s.answer.fallback_threshold;
  if (options.given("ambiguity-threshold")) answer.ambiguity_threshold = s.answer.ambiguity_threshold;
  if (options.given("ranking-length")) answer.ranking_length = s.answer.ranking_length;
  const ops::Kernels kernels = ops::choose_kernels(machine);
  allocate_to_run(model.parameters, machine);
  model.load_weights(folder);

  if (!options.given("input") && isatty(STDIN_FILENO) != 0) log("Type a message and Enter; Ctrl-D ends");
  data::TextReader reader(s.input, s.encoding, data::LoneReturn::is_text);
  for (std::string line; reader.next_line(line);) {
    const data::Utterance utterance(line);
    if (utterance.too_long) {
      log("warning: only the first {} tokens of line {} are read", format_count(std::ssize(utterance.tokens)),
          reader.line_number());
    }
    const Reading reading = model.read({.kernels = &kernels, .type = machine.type}, {&utterance, 1})[0];
    settings::write_output(answer_of(utterance, reading, model.config).dump() + "\n");
  }
}

}  // namespace headroom::tasks
