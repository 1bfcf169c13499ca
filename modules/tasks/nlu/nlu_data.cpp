#include "tasks/nlu/nlu_data.h"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>

#include "data/example_intents.h"
#include "runtime/error.h"
#include "runtime/log.h"
#include "runtime/random.h"

namespace headroom::tasks {
namespace {

// Below this, a share that training could spare would be too small to measure anything.
constexpr size_t fewest_to_split = 2000;

double usual_fraction(size_t examples) {
  return examples < fewest_to_split ? 0 : std::min(0.05, 2000 / static_cast<double>(examples));
}

std::vector<std::string> example_paths() {
  log("No examples were given or found in data/, so this trains on a small built-in set. For your own: "
      "nlu-train FILE");
  const fs::path path = cache_folder() / "example-nlu.yml";
  fs::create_directories(cache_folder());
  write_file(path, data::example_intents());
  return {path};
}

data::RasaData read_examples(const std::vector<std::string>& paths, const std::vector<data::InputFile>& files,
                             const NluSettings& s) {
  data::RasaData read = data::read_rasa_data(files, s.encoding);
  if (read.examples.empty()) {
    throw BadInput(
        "found no examples of intents in {}; they belong in a .yml file, under `nlu:` and `- intent:`",
        fmt::join(paths, ", "));
  }
  for (data::Utterance& example : read.examples) {
    if (s.no_entities) example.entities.clear();
  }
  return read;
}

std::string fingerprint_of(const NluData& data) {
  uint64_t hash = 0;
  const auto add = [&](std::string_view text) {
    hash = XXH3_64bits_withSeed(text.data(), text.size(), hash);
  };
  for (const auto* examples : {&data.train, &data.validation}) {
    for (const data::Utterance& example : *examples) {
      add(example.intent + "\n" + example.text);
      for (const auto& [tokens, kind] : example.entities)
        add(fmt::format("{} {} {}\n{}\n{}", tokens.begin, tokens.end, kind.type, kind.role, kind.group));
    }
    add("end");
  }
  for (const auto& [words, value] : data.synonyms) add(words + "\n" + value);
  for (const auto* lists : {&data.hints.regexes, &data.hints.lookups}) {
    for (const auto& [name, entries] : *lists) add(fmt::format("{}\n{}", name, fmt::join(entries, "\n")));
    add("end");
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace

NluData::NluData(const NluSettings& s, bool only_scores) {
  const bool has_valid = !s.valid.empty();
  const auto valid_files = has_valid ? data::find_input_files({s.valid}) : std::vector<data::InputFile>();
  if (has_valid) validation = read_examples({s.valid}, valid_files, s).examples;
  if (has_valid && s.train.eval_only) {
    train = {validation.front()};  // the loop plans by the training slots
    return;
  }

  const std::vector<std::string> paths = s.files.empty() ? example_paths() : s.files;
  std::vector<data::InputFile> files = data::find_input_files(paths);
  std::erase_if(files, [&](const data::InputFile& file) {
    std::error_code missing;
    const auto same = [&](const data::InputFile& valid) {
      return fs::equivalent(valid.path, file.path, missing);
    };
    return !file.named && std::ranges::any_of(valid_files, same);
  });
  data::RasaData read = read_examples(paths, files, s);
  train = std::move(read.examples);
  synonyms = std::move(read.synonyms);
  hints = std::move(read.hints);
  if (only_scores) {
    validation = train;
  } else if (!has_valid) {
    hold_out(s.val_fraction.value_or(s.files.empty() ? 0.15 : usual_fraction(train.size())), s.train.seed);
  }
  fingerprint = fingerprint_of(*this);
}

// The same share of each intent. Every intent, and every kind of entity, keeps an example to learn from.
void NluData::hold_out(double fraction, uint64_t seed) {
  std::map<std::string, std::vector<size_t>> by_intent;
  std::map<data::EntityKind, size_t> kept_for;
  for (size_t i = 0; i < train.size(); ++i) {
    by_intent[train[i].intent].push_back(i);
    for (const data::Entity& entity : train[i].entities) kept_for[entity.kind] = i;
  }
  std::vector<bool> held(train.size());
  for (const auto& [intent, places] : by_intent) {
    const int64_t count = std::ssize(places);
    const int64_t share = std::min<int64_t>(std::llround(fraction * static_cast<double>(count)), count - 1);
    for (int64_t i = 0; i < share; ++i)
      held[places[permute(i, count, random_bits(seed, Stream::split, places[0]))]] = true;
  }
  for (const auto& [kind, place] : kept_for) held[place] = false;
  size_t place = 0;
  for (data::Utterance& example : std::exchange(train, {}))
    (held[place++] ? validation : train).push_back(std::move(example));
}

std::string NluData::describe(const Labels& labels) const {
  return fmt::format(
      "Examples: {} to train on, {}; {} intents, {} entity types, {} synonyms, {} regexes, {} lookup tables",
      format_count(std::ssize(train)),
      validation.empty() ? "none held out (--val-fraction 0.2 measures the model)"
                         : format_count(std::ssize(validation)) + " to validate",
      format_count(std::ssize(labels.intents)), labels.types.size(), format_count(std::ssize(synonyms)),
      hints.regexes.size(), hints.lookups.size());
}

void NluData::warn_of_strays(const Labels& labels) const {
  const auto warn = [](std::string_view what, std::vector<std::string> met,
                       const std::vector<std::string>& known) {
    std::erase_if(met, [&](const std::string& name) { return index_in(known, name) >= 0; });
    if (met.empty()) return;
    log("warning: {} {} of the validation data were never trained on, and count as errors: {}", met.size(),
        what, fmt::join(std::span(met).first(std::min<size_t>(met.size(), 10)), ", "));
  };
  const Labels met = Labels::of(validation);
  warn("intents", met.intents, labels.intents);
  warn("entity types", met.types, labels.types);
}

}  // namespace headroom::tasks
