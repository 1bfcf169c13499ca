#pragma once

#include "data/utterance.h"

namespace headroom::data {

struct EntityMark {
  Span bytes;  // in the text without marks
  EntityKind kind;
  std::string value;  // empty: the text itself
};

struct MarkedText {
  std::string text;
  std::vector<EntityMark> marks;
};

// Takes Rasa's marks out of an example: [Oslo](city), [Oslo](city:OSL), [Oslo]{"entity": "city", ...} and
// [Oslo][{...}, {...}]. A mark with bad JSON is a BadInput.
MarkedText read_entity_marks(std::string_view example);

}  // namespace headroom::data
