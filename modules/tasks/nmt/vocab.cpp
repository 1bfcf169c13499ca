#include <algorithm>

#include "data/pair_survey.h"
#include "data/subwords.h"
#include "data/vocabulary.h"
#include "data/word_counts.h"
#include "runtime/log.h"
#include "settings/command.h"
#include "settings/options.h"
#include "tasks/nmt/commands.h"

namespace headroom::tasks {
namespace {

constexpr int64_t special_lines = data::end_id + 1;

struct VocabSettings {
  std::vector<std::string> text;
  std::string save_vocab;
  std::string encoding = "utf-8";
  int64_t size = 0;
  int64_t min_frequency = 1;
  int64_t size_multiple = 1;
  bool sentencepiece = false;
  std::string from_vocab;
  std::string from_format = "default";
};

void declare(settings::Options& options, VocabSettings& s) {
  options.add(s.text, {.name = "text", .help = "Files with one sentence a line", .positional = true});
  options.add(s.save_vocab, {.name = "save-vocab", .help = "The file to write (default: standard output)"});
  options.add(s.encoding, {.name = "encoding", .help = "Of the text files, such as windows-1252"});
  options.add(s.size,
              {.name = "size", .help = "The most lines, with the 3 special ones; 0: any", .max = 1e9});
  options.add(s.min_frequency, {.name = "min-frequency", .help = "Rarer words are left out"});
  options.add(s.size_multiple, {.name = "size-multiple",
                                .help = "Add fillers until the lines and <unk> are a multiple of this",
                                .min = 1,
                                .max = 4096});
  options.add(s.sentencepiece,
              {.name = "sentencepiece",
               .help = "Learn --size subwords into SAVE-VOCAB.model and SAVE-VOCAB.vocab. Arguments "
                       "such as model_type=unigram go to sentencepiece"});
  options.add(s.from_vocab,
              {.name = "from-vocab", .help = "Convert this vocabulary, in place of reading text"});
  options.add(s.from_format, {.name = "from-format",
                              .help = "Of --from-vocab; either is read without being named",
                              .choices = {"default", "sentencepiece"}});
}

void save(const VocabSettings& s, const fs::path& path, std::string_view contents) {
  std::error_code missing;
  for (const std::string& input : s.text) {
    if (fs::equivalent(input, path, missing))
      throw BadInput("--save-vocab would overwrite the text {}", input);
  }
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  write_file(path, contents);
}

std::vector<std::string> count_words(const VocabSettings& s) {
  data::WordCounts counts;
  for (const std::string& path : s.text) {
    data::TextReader reader(path, s.encoding, data::LoneReturn::is_text);
    bool blank = true;
    for (std::string line; reader.next_line(line); blank = blank && data::is_blank(line))
      counts.add_line(line);
    if (blank) throw BadInput("{} is empty", path);
  }
  std::vector<std::string> words;
  for (const auto& [word, count] : std::move(counts).ranked()) {
    if (count >= s.min_frequency) words.push_back(word);
  }
  return words;
}

std::vector<std::string> learn_subwords(VocabSettings& s) {
  if (s.size == 0 || s.save_vocab.empty()) throw BadInput("--sentencepiece needs --size and --save-vocab");
  data::ParallelText text{.encoding = s.encoding};
  std::map<std::string, std::string> options;
  for (const std::string& word : s.text) {
    const size_t equals = word.find('=');
    if (equals != std::string::npos && !fs::exists(word)) {
      options[word.substr(0, equals)] = word.substr(equals + 1);
    } else {
      text.corpora.push_back({word, word});  // paired with itself, a file can be sampled
    }
  }
  if (text.corpora.empty()) throw BadInput("no text was given; name a file");
  const data::PairSurvey survey(text);
  std::vector<std::string_view> lines;
  lines.reserve(survey.sample.size());
  for (const data::TextPair& pair : survey.sample) lines.emplace_back(pair.source);
  const auto subwords = data::Subwords::learn(lines, static_cast<int32_t>(std::exchange(s.size, 0)), options);
  save(s, s.save_vocab + ".model", subwords.bytes());
  s.save_vocab += ".vocab";
  return subwords.pieces();
}

}  // namespace

void nmt_vocab(int argc, const char* const* argv) {
  VocabSettings s;
  settings::Options options("nmt-vocab",
                            "Writes a vocabulary in OpenNMT-tf's format, commonest token first.");
  declare(options, s);
  options.parse(argc, argv);
  if (s.text.empty() == s.from_vocab.empty()) throw BadInput("name either text files or --from-vocab");
  if (s.size > 0 && s.size <= special_lines)
    throw BadInput("--size must leave room beside the 3 special tokens");

  const data::Vocabulary all = !s.from_vocab.empty()
                                   ? data::Vocabulary::read(s.from_vocab)
                                   : data::Vocabulary(s.sentencepiece ? learn_subwords(s) : count_words(s));
  std::vector<std::string> lines = all.tokens();
  lines.resize(s.size > 0 ? std::min<int64_t>(s.size, all.unknown_id()) : all.unknown_id());
  if (lines.size() == special_lines)
    throw BadInput("no word is as common as --min-frequency {}", s.min_frequency);
  for (int filler = 0; (lines.size() + 1) % s.size_multiple != 0; ++filler) {
    const std::string token = fmt::format("averyunlikelytoken{}", filler);
    if (all.id_of(token) == all.unknown_id()) lines.push_back(token);
  }

  const std::string text = data::Vocabulary(lines).text();
  if (s.save_vocab.empty()) return settings::write_output(text);
  save(s, s.save_vocab, text);
  log("Wrote {} lines to {}", format_count(std::ssize(lines)), s.save_vocab);
}

}  // namespace headroom::tasks
