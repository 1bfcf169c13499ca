#include <unistd.h>

#include "formats/hub.h"
#include "ops/choose_kernels.h"
#include "runtime/log.h"
#include "settings/command.h"
#include "settings/machine_options.h"
#include "tasks/nmt/commands.h"
#include "tasks/nmt/nmt_settings.h"
#include "tasks/nmt/score_sums.h"
#include "tasks/nmt/translator.h"
#include "tasks/weights_room.h"

namespace headroom::tasks {
namespace {

constexpr const char* standard_input = "/dev/stdin";

struct TranslateSettings {
  std::string model;
  std::string input, output, reference;
  std::string encoding = "utf-8";
  decode::SearchSettings search;
  bool scores = false;
  bool sample = false;
  decode::Sampling sampling{.temperature = 1};
  int64_t seed = 1;
  std::optional<int64_t> batch_size;
  std::string bleu_tokenize = "13a";
  MachineSettings machine;
};

void declare(settings::Options& options, TranslateSettings& s) {
  options.add(s.model, {.name = "model", .help = "A run or a model's folder", .positional = true});
  options.add(s.input, {"input", "A sentence a line (default: standard input)"});
  options.add(s.output, {"output", "Where the translations go (default: standard output)"});
  options.add(s.reference, {"reference", "Known translations of the input, to print BLEU and chrF"});
  options.add(s.encoding, {"encoding", "Of the input and the reference"});
  tasks::declare(options, s.search);
  options.add(s.search.n_best, {.name = "n-best", .help = "Translations of each line", .min = 1, .max = 64});
  options.add(s.scores, {"scores", "Write LOG-PROBABILITY ||| TEXT"});
  options.add(s.sample, {"sample", "Draw translations at random, as for back-translation"});
  options.add(s.sampling.temperature,
              {.name = "temperature", .help = "Higher draws are more varied", .max = 100});
  options.add(s.sampling.top_k, {"top-k", "Draw among this many likeliest tokens; 0: all"});
  options.add(
      s.sampling.top_p,
      {.name = "top-p", .help = "Draw among the likeliest tokens of this total probability", .max = 1});
  options.add(s.seed, {"seed", "Decides the draws"});
  options.add(s.batch_size, {.name = "batch-size",
                             .help = "The most sentences translated at once (default: to suit the device)",
                             .min = 1,
                             .max = 1e4});
  declare_bleu_tokenize(options, s.bleu_tokenize);
  settings::declare(options, s.machine);
}

void normalise(TranslateSettings& s, const settings::Options& options) {
  if (s.model.empty()) throw BadInput("name a run or a model, as in: nmt-translate RUN < text > translation");
  s.sample = s.sample || options.given("temperature") || options.given("top-k") || options.given("top-p");
  if (s.sample && options.given("beam") && s.search.beam > 1)
    throw BadInput("--beam searches and sampling draws; give one or the other");
  if (!options.given("beam")) s.search.beam = std::max(s.search.beam, s.search.n_best);
  if (!s.sample && s.search.n_best > s.search.beam)
    throw BadInput("--n-best {} needs a --beam at least as wide, not {}", s.search.n_best, s.search.beam);
  if (s.input.empty()) s.input = standard_input;
  for (const std::string& read : {s.input, s.reference}) {
    std::error_code missing;
    if (fs::is_regular_file(s.output) && fs::equivalent(s.output, read, missing))
      throw BadInput("--output {} is also being read, and would be lost; choose another", s.output);
  }
}

// Where both can be read twice, a reference of another length is refused before the work.
void check_alignment(const TranslateSettings& s) {
  if (s.input == standard_input || !fs::is_regular_file(s.input) || !fs::is_regular_file(s.reference)) return;
  data::PairReader reader({s.input, s.reference}, s.encoding);
  for (data::TextPair pair; reader.next(pair);) {
  }
}

// Scores the translations against a file that is read alongside the input.
class Marker {
 public:
  explicit Marker(const TranslateSettings& s)
      : settings_(s), reader_(s.reference, s.encoding, data::LoneReturn::is_text) {}

  void add(std::string_view translation) {
    ++lines_;
    if (reader_.next_line(line_)) sums_.add(translation, line_, settings_.bleu_tokenize);
  }

  std::string result() {
    while (reader_.next_line(line_)) {
    }
    if (reader_.line_number() != lines_) {
      throw BadInput("{} has {} lines but the input has {}; each line needs its translation",
                     settings_.reference, format_count(reader_.line_number()), format_count(lines_));
    }
    return fmt::format("BLEU {:.2f}, chrF {:.2f}", sums_.bleu(), sums_.chrf());
  }

 private:
  const TranslateSettings& settings_;
  data::TextReader reader_;
  std::string line_;
  int64_t lines_ = 0;
  ScoreSums sums_;
};

// Enough lines to sort into batches, but only those that have come: a typed line is answered at once.
std::vector<std::vector<int32_t>> read_some(data::TextReader& reader,
                                            const data::SentenceTokenizer& tokenizer, int64_t most_lines) {
  constexpr int64_t most_tokens = 1 << 20;
  std::vector<std::vector<int32_t>> lines;
  int64_t tokens = 0;
  for (std::string line; reader.next_line(line);) {
    tokens += std::ssize(lines.emplace_back(tokenizer.encode(line)));
    if (std::ssize(lines) >= most_lines || tokens >= most_tokens || !reader.line_ready()) break;
  }
  return lines;
}

}  // namespace

void nmt_translate(int argc, const char* const* argv) {
  TranslateSettings s;
  settings::Options options(
      "nmt-translate", "Translates text, a line at a time, with a model from nmt-train.", "RUN --input FILE");
  declare(options, s);
  options.parse(argc, argv);
  normalise(s, options);
  check_alignment(s);
  const fs::path folder = formats::find_local_model(s.model);
  const Machine machine = open_machine(s.machine);
  log_line(machine.describe());

  const TranslationConfig config = read_translation_config(folder);
  TranslationModel model(config, data::PairTokenizer::load(folder));
  ops::Kernels kernels = ops::choose_kernels(machine);
  const int64_t room =
      keep_weights_packed(kernels, model.parameters, machine, allocate_to_run(model.parameters, machine));
  const TranslatorSpec spec{.search = s.search,
                            .sampling = s.sample ? std::optional(s.sampling) : std::nullopt,
                            .seed = static_cast<uint64_t>(s.seed),
                            .batch_size = s.batch_size.value_or(machine.device.is_cuda() ? 512 : 64),
                            .memory = room / 4 * 3};
  model.load_weights(folder);
  const ops::Context context{.kernels = &kernels, .type = machine.type};
  const Translator translator(model, context, spec);

  if (!options.given("input") && isatty(STDIN_FILENO) != 0) log("Type a sentence and Enter; Ctrl-D ends");
  data::TextReader reader(s.input, s.encoding, data::LoneReturn::is_text);
  std::optional<Marker> marker;
  if (!s.reference.empty()) marker.emplace(s);
  std::optional<File> file;
  if (!s.output.empty()) file.emplace(s.output, File::Mode::create);

  const bool shows_progress = file || isatty(STDOUT_FILENO) == 0;
  for (int64_t done = 0;;) {
    const auto lines = read_some(reader, model.tokenizer.source, 16 * machine.threads * spec.batch_size);
    if (lines.empty()) break;
    std::string text;
    for (const std::vector<Translation>& best : translator.translate(lines, done)) {
      for (const auto& [words, score] : best)
        text += s.scores ? fmt::format("{:.6f} ||| {}\n", score, words) : words + "\n";
      if (marker) marker->add(best[0].text);
    }
    if (file) {
      file->write(text);
    } else {
      settings::write_output(text);
    }
    done += std::ssize(lines);
    if (shows_progress && lines.size() > 1) show_status(fmt::format("{} lines", format_count(done)));
  }
  clear_status();
  // Standard output has one line for each input line, unless the translations went elsewhere.
  if (marker) file ? settings::write_output(marker->result() + "\n") : log_line(marker->result());
}

}  // namespace headroom::tasks
