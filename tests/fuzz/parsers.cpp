#include "parsers.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <fstream>
#include <ranges>
#include <source_location>

#include "data/byte_bpe.h"
#include "data/documents.h"
#include "data/image_file.h"
#include "data/text_reader.h"
#include "data/translation_scores.h"
#include "data/utf8.h"
#include "data/vocabulary.h"
#include "formats/safetensors.h"
#include "report/page.h"
#include "runtime/process.h"
#include "tasks/nlu/nlu_config.h"
#include "tasks/nlu/rasa_config.h"
#include "tasks/nmt/opennmt_flags.h"
#include "tasks/nmt/opennmt_keys.h"
#include "tasks/vit/classifier_config.h"
#include "train/flight_record.h"
#include "train/train_settings.h"

namespace headroom::fuzz {
namespace {

void check(bool property, std::source_location place = std::source_location::current()) {
  if (!property) throw std::logic_error(fmt::format("the property on line {} does not hold", place.line()));
}

fs::path put(const fs::path& path, std::string_view contents) {
  std::ofstream(path, std::ios::binary) << contents;
  return path;
}

// Lines of ==== part the input into these files. An empty part makes no file.
void put_parts(const fs::path& folder, std::string_view input, const std::vector<const char*>& names) {
  for (const auto& [name, part] :
       std::views::zip(names, std::views::split(input, std::string_view("====\n")))) {
    if (!part.empty()) put(folder / name, std::string_view(part));
  }
}

std::vector<std::string> words_in(const fs::path& file) {
  std::vector<std::string> words;
  data::for_each_word(read_file(file), [&](std::string_view word) { words.emplace_back(word); });
  return words;
}

void check_documents(const fs::path& file, const data::TextSource& source) {
  static const data::ByteBpe tokenizer(HEADROOM_STORED_RUNS "/format_1/gpt2/run/model");
  data::read_documents({{file, true}}, source, "\n", [](std::string_view text, const fs::path&) {
    check(data::is_utf8(text));
    std::string again;
    for (const int32_t id : tokenizer.encode(text)) again += tokenizer.bytes(id);
    check(again == text && tokenizer.last_cut(text) <= text.size());
  });
}

// Encodings, gzip, lines, GPT-2's and BLEU's words, and a vocabulary.
void text(std::string_view input, const fs::path& folder) {
  const fs::path file = put(folder / "text.txt", input);
  const char* encoding = input.starts_with("latin")  ? "cp1252"
                         : input.starts_with("sjis") ? "shift_jis"
                                                     : "utf-8";
  check_documents(file, {{file}, encoding});
  data::TextReader reader(file, encoding, data::LoneReturn::is_text);
  for (std::string line; reader.next_line(line);) {
    check(data::is_utf8(line) && !line.contains('\n'));
    check(data::bleu(data::bleu_statistics(line, "a b", data::BleuWords::v13a)) <= 100.001);
    check(data::chrf(data::chrf_statistics(line, line)) <= 100.001);
  }
  const auto vocabulary = data::Vocabulary::read(file);
  check(vocabulary.id_of(vocabulary.tokens()[data::end_id + 1]) == data::end_id + 1);
}

void table(std::string_view input, const fs::path& file) {
  check_documents(put(file, input), {.paths = {file}, .column = input.contains("body") ? "body" : ""});
}

void tokenizer(std::string_view input, const fs::path& folder) {
  put_parts(folder, input,
            {"tokenizer.json", "vocab.json", "merges.txt", "added_tokens.json", "special_tokens_map.json",
             "tokenizer_config.json"});
  const data::ByteBpe bpe(folder);
  check(bpe.end_of_text() < bpe.size() && !bpe.fingerprint().empty());
  for (const int32_t id : bpe.encode("ab abb<|endoftext|> b<pad> a")) check(id >= 0 && id < bpe.size());
}

void safetensors(std::string_view input, const fs::path& folder) {
  put_parts(folder, input, {"model.safetensors", "model.safetensors.index.json", "shard"});
  const auto files = formats::TensorFiles::of_model(folder);
  files.read_part("moments", 1, at::empty({2}, at::kByte));
  files.read("weight", at::empty({3, 2}).t());
}

void rasa_data(std::string_view input, const fs::path& folder) {
  const data::RasaData read = data::read_rasa_data({{put(folder / "nlu.yml", input), true}}, "utf-8");
  const data::Featurizer featurizer(read.hints, read.examples);
  for (const data::Utterance& example : read.examples) {
    check(data::is_utf8(example.text) && featurizer(example).size() == example.tokens.size());
    for (const data::Entity& entity : example.entities)
      check(data::is_utf8(example.bytes_of(entity.tokens).of(example.text)));
  }
}

// Flags, --config and run.toml. What was accepted must come back unchanged from a run.toml.
void options(std::string_view input, const fs::path& folder) {
  put_parts(folder, input, {"flags", "config.toml", "run.toml"});
  train::TrainSettings train;
  std::vector<std::string> files;
  settings::Options declared("command", "");
  declared.add(files, {.name = "files", .scope = settings::Scope::run, .positional = true});
  declare(declared, train);
  std::vector<std::string> command = words_in(folder / "flags");
  if (std::ranges::any_of(command, [](const std::string& word) { return word.starts_with("--config"); }))
    return;
  command.insert(command.begin(), "command");
  command.insert(command.end(), {"--config", folder / "config.toml"});
  try {
    declared.parse(static_cast<int>(command.size()), c_strings(command).data());
  } catch (const settings::Answered&) {
    return;
  }
  if (fs::exists(folder / "run.toml")) declared.inherit(folder / "run.toml");
  const auto differences =
      declared.inherit(put(folder / "again.toml", declared.run_file_text({"task", "data"})));
  check(differences.changed.empty() && differences.refused.empty() && differences.kept.empty());
}

// OpenNMT-tf's flags and YAML, and Rasa's config.yml.
void other_tools(std::string_view input, const fs::path& folder) {
  put_parts(folder, input, {"flags", "data.yml", "config.yml"});
  if (fs::exists(folder / "config.yml"))
    return static_cast<void>(tasks::read_rasa_config(folder / "config.yml", true));
  const tasks::OpenNmtFlags flags(words_in(folder / "flags"));
  settings::YamlSettings yaml;
  yaml.read(folder / "data.yml");
  if (flags.their("auto_config")) tasks::add_auto_config(yaml, 512);
  tasks::translate_keys(yaml, {folder});
}

void image(std::string_view input, const fs::path& folder) {
  const auto middle = [](int width, int height) {
    return data::Box{width / 4, height / 4, (width + 1) / 2, (height + 1) / 2};
  };
  const data::Framing framing{.side = 4, .box = input.size() % 2 == 0 ? data::ChooseBox(middle) : nullptr};
  check(data::read_image({put(folder / "image", input)}, framing).bytes.size() == size_t{3} * 4 * 4);
}

// A model's configuration, and the records of a run.
void run_files(std::string_view input, const fs::path& folder) {
  put_parts(folder, input,
            {"config.json", "preprocessor_config.json", "features.json", "flight.json", "metrics.jsonl",
             "samples.jsonl", "scores.json"});
  if (fs::exists(folder / "features.json")) {
    const data::Utterance utterance("fly to Oslo at 10");
    check(tasks::NluConfig::read(folder).featurizer(utterance).size() == utterance.tokens.size());
  } else if (fs::exists(folder / "config.json")) {
    tasks::ClassifierConfig::read(folder).write(folder);
  } else {
    train::explain_unclean_end(folder / "flight.json");
    report::write_page(folder, report::Stage::scored);
    check(!read_file(folder / "report.html").contains("<script"));
  }
}

}  // namespace

const std::map<std::string, Parser>& parsers() {
  static const std::map<std::string, Parser> all{
      {"csv", [](std::string_view input, const fs::path& folder) { table(input, folder / "rows.csv"); }},
      {"image", image},
      {"json_rows",
       [](std::string_view input, const fs::path& folder) { table(input, folder / "rows.jsonl"); }},
      {"options", options},
      {"other_tools", other_tools},
      {"rasa_data", rasa_data},
      {"run_files", run_files},
      {"safetensors", safetensors},
      {"text", text},
      {"tokenizer", tokenizer}};
  return all;
}

}  // namespace headroom::fuzz
