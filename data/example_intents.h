#pragma once

#include <string>

namespace headroom::data {

// A travel assistant's examples in Rasa's YAML, the same on every call, for a first run without data.
std::string example_intents();

}  // namespace headroom::data
