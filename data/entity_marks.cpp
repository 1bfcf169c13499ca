#include "data/entity_marks.h"

#include "data/pattern.h"
#include "data/text_reader.h"
#include "runtime/json.h"

namespace headroom::data {
namespace {

std::vector<EntityMark> marks_in_json(std::string_view source, Span bytes) {
  Json all = Json::parse(source, nullptr, /*allow_exceptions=*/false);
  if (all.is_discarded())
    throw BadInput(R"({} is not JSON; write it with straight double quotes: {{"entity": "city"}})", source);
  if (!all.is_array()) all = Json::array({all});

  std::vector<EntityMark> marks;
  for (const Json& fields : all) {
    EntityMark& mark = marks.emplace_back(EntityMark{.bytes = bytes});
    const std::map<std::string, std::string*> targets{{"entity", &mark.kind.type},
                                                      {"role", &mark.kind.role},
                                                      {"group", &mark.kind.group},
                                                      {"value", &mark.value}};
    for (const auto& field : fields.items()) {
      const Json& value = field.value();
      if (!targets.contains(field.key()) || value.is_structured())
        throw BadInput("{} may have only an entity, a role, a group and a value, as words or numbers",
                       source);
      if (!value.is_null())
        *targets.at(field.key()) = value.is_string() ? value.get<std::string>() : value.dump();
    }
  }
  return marks;
}

}  // namespace

MarkedText read_entity_marks(std::string_view example) {
  static const Pattern pattern(
      R"(\[([^\[\]]++)\](?:\(([^:)]++)(?::([^)]++))?\)|(\{[^}]*+\}?|\[\s*+\{.*?\}\s*+\])))");
  MarkedText marked;
  size_t copied = 0;
  pattern.for_each_match(example, [&](Pattern::Match match) {
    const size_t start = match[0].data() - example.data();
    marked.text += example.substr(copied, start - copied);
    copied = start + match[0].size();
    const Span bytes{marked.text.size(), marked.text.size() + match[1].size()};
    marked.text += match[1];
    const EntityMark plain{bytes, {std::string(trimmed(match[2]))}, std::string(trimmed(match[3]))};
    for (const EntityMark& mark : match[4].empty() ? std::vector{plain} : marks_in_json(match[4], bytes)) {
      if (mark.kind.type.empty()) throw BadInput("{} names no entity", match[0]);
      marked.marks.push_back(mark);
    }
  });
  marked.text += example.substr(copied);
  return marked;
}

}  // namespace headroom::data
