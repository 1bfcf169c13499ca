#include "data/columns.h"

#include <algorithm>

#include "data/text_reader.h"
#include "data/utf8.h"

namespace headroom::data {
namespace {

// A file without a header has whole paragraphs for names.
std::string listed(const std::vector<std::string>& names) {
  constexpr size_t most_names = 30;
  constexpr size_t most_bytes = 40;
  std::string list;
  for (size_t i = 0; i < std::min(names.size(), most_names); ++i) {
    const std::string_view name = trimmed(names[i]);
    const std::string_view shown = name.substr(0, utf8_prefix(name.substr(0, most_bytes)));
    list += fmt::format("{}'{}{}'", i == 0 ? "" : ", ", shown, shown == name ? "" : "...");
  }
  return names.size() > most_names ? list + ", ..." : list;
}

}  // namespace

std::optional<size_t> find_column(const std::vector<std::string>& names, std::string_view wanted) {
  if (wanted.empty()) wanted = "text";
  auto found = std::ranges::find(names, wanted);
  if (found == names.end()) {
    found = std::ranges::find(names, ascii_lower(trimmed(wanted)),
                              [](const std::string& name) { return ascii_lower(trimmed(name)); });
  }
  if (found == names.end()) return std::nullopt;
  return found - names.begin();
}

size_t choose_column(const std::vector<std::string>& names, std::string_view wanted,
                     const std::function<std::string()>& place) {
  if (const auto found = find_column(names, wanted)) return *found;
  if (!wanted.empty()) {
    throw BadInput("{}: there is no column '{}'; --column can be one of {}", place(), wanted, listed(names));
  }
  const auto is_named = [](const std::string& name) { return !trimmed(name).empty(); };
  if (std::ranges::count_if(names, is_named) == 1)
    return std::ranges::find_if(names, is_named) - names.begin();
  throw BadInput("{}: the columns are {}; choose the one with the text with --column", place(),
                 listed(names));
}

}  // namespace headroom::data
