#pragma once

#include <string_view>

#include "models/seq2seq.h"

namespace headroom::tasks {

struct Preset {
  std::string_view name;
  models::Seq2SeqConfig config;  // with no vocabularies
};

// By our name or OpenNMT-tf's; null if there is none.
const Preset* find_preset(std::string_view name);
std::vector<std::string> preset_names();

}  // namespace headroom::tasks
