#include "tasks/nlu/labels.h"

#include <algorithm>

#include "runtime/error.h"
#include "runtime/log.h"

namespace headroom::tasks {
namespace {

constexpr int64_t max_intents = 10'000;
constexpr int64_t max_entity_labels = 500;  // the CRF's work grows with its square

std::vector<std::string> listed(const std::set<std::string>& names, std::string_view what, int64_t most) {
  if (std::ssize(names) > most)
    throw BadInput("there are {} {}s, and the limit is {}", format_count(std::ssize(names)), what,
                   format_count(most));
  return {names.begin(), names.end()};
}

}  // namespace

Labels::Labels(const std::set<std::string>& intent_names, std::set<data::EntityKind> entity_kinds)
    : intents(listed(intent_names, "intent", max_intents)), kinds(std::move(entity_kinds)) {
  const auto names = [&](const Attribute& attribute, std::set<std::string> found) {
    for (const data::EntityKind& kind : kinds) found.insert(kind.*attribute.member);
    return listed(found, attribute.name, max_entity_labels);
  };
  types = names({"entity type", &data::EntityKind::type}, {});
  for (size_t i = 0; i < attributes.size(); ++i) values[i] = names(attributes[i], {""});
}

Labels Labels::of(std::span<const data::Utterance> examples) {
  std::set<std::string> intents;
  std::set<data::EntityKind> kinds;
  for (const data::Utterance& example : examples) {
    intents.insert(example.intent);
    for (const data::Entity& entity : example.entities) kinds.insert(entity.kind);
  }
  return {intents, kinds};
}

int32_t index_in(const std::vector<std::string>& sorted, const std::string& name) {
  const auto found = std::ranges::lower_bound(sorted, name);
  return found != sorted.end() && *found == name ? static_cast<int32_t>(found - sorted.begin()) : -1;
}

}  // namespace headroom::tasks
