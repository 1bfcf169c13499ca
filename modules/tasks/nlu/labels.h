#pragma once

#include <array>
#include <set>
#include <span>

#include "data/utterance.h"

namespace headroom::tasks {

// What an entity may have besides its type.
struct Attribute {
  const char* name;
  std::string data::EntityKind::* member;
};
constexpr std::array<Attribute, 2> attributes{
    {{"role", &data::EntityKind::role}, {"group", &data::EntityKind::group}}};

// All that a model can answer. Each list is sorted.
struct Labels {
  // Too many labels are a BadInput.
  Labels(const std::set<std::string>& intent_names, std::set<data::EntityKind> entity_kinds);
  static Labels of(std::span<const data::Utterance> examples);

  std::vector<std::string> intents;
  std::set<data::EntityKind> kinds;
  std::vector<std::string> types;
  std::array<std::vector<std::string>, attributes.size()> values;  // of each attribute; the first is ""
};

// A name's place in a sorted list, or -1.
int32_t index_in(const std::vector<std::string>& sorted, const std::string& name);

}  // namespace headroom::tasks
