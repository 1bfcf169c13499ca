#include <unistd.h>

#include <algorithm>

#include "data/token_corpus.h"
#include "formats/hub.h"
#include "runtime/error.h"
#include "runtime/machine.h"
#include "settings/command.h"
#include "settings/options.h"
#include "tasks/gpt2/commands.h"

namespace headroom::tasks {
namespace {

void print_ids(const data::TokenCorpus& corpus) {
  constexpr int64_t batch = 1 << 16;
  std::vector<int32_t> ids;
  for (int64_t start = 0; start < corpus.size(); start += batch) {
    ids.resize(std::min(batch, corpus.size() - start));
    corpus.copy(start, ids);
    std::string lines;
    for (const int32_t id : ids) (lines += std::to_string(id)) += '\n';
    settings::write_output(lines);
  }
}

}  // namespace

void gpt2_tokenize(int argc, const char* const* argv) {
  data::TextSource source;
  std::string model = "gpt2";
  std::optional<int64_t> threads;
  bool count = false;
  settings::Options options("gpt2-tokenize",
                            "Prints the token ids that gpt2-finetune would train on, one a line.");
  options.add(
      source.paths,
      {.name = "text", .help = "Files, folders or globs. Default: standard input", .positional = true});
  options.add(model, {.name = "model", .help = "Whose tokenizer to use: a name, a folder or a run"});
  options.add(source.encoding, {.name = "encoding", .help = "The files' encoding, such as cp1252"});
  options.add(source.column,
              {.name = "column", .help = "The column of CSV or JSON Lines that holds the text"});
  options.add(threads, {.name = "threads", .help = "Default: one a core", .min = 1, .max = 1024});
  options.add(count, {.name = "count", .help = "Print only the number of tokens"});
  options.parse(argc, argv);

  if (source.paths.empty()) {
    if (isatty(STDIN_FILENO) != 0) throw BadInput("no text was given; name a file, or pipe text in");
    source.paths = {"/dev/stdin"};
  }
  const data::ByteBpe bpe(formats::find_model(model, /*with_weights=*/false));
  const data::TokenCorpus corpus(source, bpe, static_cast<int>(threads.value_or(cores())));
  if (count) {
    settings::write_output(fmt::format("{}\n", corpus.size()));
  } else {
    print_ids(corpus);
  }
}

}  // namespace headroom::tasks
