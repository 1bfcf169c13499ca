#pragma once

#include <map>

#include "data/input_files.h"
#include "data/utterance.h"

namespace headroom::data {

// What suggests an entity or an intent without deciding it. Both are by name.
struct Hints {
  std::map<std::string, std::vector<std::string>> regexes, lookups;
};

struct RasaData {
  std::vector<Utterance> examples;
  std::map<std::string, std::string> synonyms;  // from folded text to its value
  Hints hints;
};

// Merges the `nlu` keys of Rasa's YAML files. Files that the user did not name may hold anything else.
RasaData read_rasa_data(const std::vector<InputFile>& files, const std::string& encoding);

// Whether the folder has a YAML file, or an nlu.md or the like from an older Rasa.
bool holds_rasa_data(const fs::path& folder);

}  // namespace headroom::data
