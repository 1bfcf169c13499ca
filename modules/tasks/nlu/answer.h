#pragma once

#include "runtime/json.h"
#include "tasks/nlu/nlu_config.h"
#include "tasks/nlu/reading.h"

namespace headroom::tasks {

// What Rasa's /model/parse returns. Offsets count characters.
Json answer_of(const data::Utterance& utterance, const Reading& reading, const NluConfig& config);

// The utterance's text with these entities, in the marks of a training file.
std::string with_marks(const data::Utterance& utterance, std::span<const data::Entity> entities);

}  // namespace headroom::tasks
