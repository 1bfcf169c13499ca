// Options from a --config file, and to and from a run's run.toml.

#include <algorithm>
#include <sstream>
#include <toml.hpp>

#include "data/text_reader.h"
#include "runtime/error.h"
#include "runtime/nesting.h"
#include "settings/options.h"
#include "settings/values.h"

namespace headroom::settings {
namespace {

constexpr int64_t run_format = 1;
constexpr size_t max_file_bytes = size_t{16} << 20;

toml::value parse_toml(const fs::path& path) {
  std::istringstream stream(
      std::string(unless_too_deep(data::read_text(path, data::always_utf8, max_file_bytes), path)));
  try {
    return toml::parse(stream, path.string());
  } catch (const std::exception& error) {
    throw BadInput(
        "{} is not valid TOML:\n{}{}", path.string(), error.what(),
        stream.view().contains("\u00a0") ? "\nIt has a no-break space (U+00A0); retype that as a space" : "");
  }
}

std::string word_of(const toml::value& value, std::string_view origin) {
  if (value.is_string()) return value.as_string().str;
  if (value.is_boolean()) return fmt::format("{}", value.as_boolean());
  if (value.is_integer()) return fmt::format("{}", value.as_integer());
  if (value.is_floating()) return fmt::format("{}", value.as_floating());
  throw BadInput("{} must be a single value", origin);
}

void store_toml(const Options::Entry& entry, const toml::value& value, const fs::path& path) {
  const std::string origin =
      fmt::format("{}:{}: {}", path.string(), value.location().line(), entry.option.name);
  std::vector<std::string> words;
  if (value.is_array() && std::holds_alternative<std::vector<std::string>*>(entry.target)) {
    for (const toml::value& item : value.as_array()) words.push_back(word_of(item, origin));
  } else {
    words.push_back(word_of(value, origin));
  }
  store(entry, words, origin);
}

toml::value parse_run_file(const fs::path& path) {
  toml::value file = parse_toml(path);
  const int64_t format = toml::find_or<int64_t>(file, "format", 0);
  if (format > run_format)
    throw BadInput("{} was written by a newer Headroom; upgrade to open it", path.string());
  if (format < 1 || !file.contains("settings") || !file.at("settings").is_table()) {
    throw BadInput("{} is damaged, or is not a Headroom run's; choose another --out", path.string());
  }
  return file;
}

}  // namespace

void Options::read_config(const fs::path& path) {
  const toml::value file = parse_toml(path);
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const Entry& entry : entries_) names.push_back(entry.option.name);
  for (const auto& [key, value] : file.as_table()) {
    const std::string name = own_name(key);
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      throw BadInput("{}:{}: unknown key {}; did you mean {}?", path.string(), value.location().line(), key,
                     nearest(name, names));
    }
    Entry& entry = entries_[found - names.begin()];
    if (entry.given) throw BadInput("{} sets {} twice", path.string(), name);
    store_toml(entry, value, path);
    entry.given = true;
  }
}

Options::Differences Options::inherit(const fs::path& run_file) {
  toml::value stored = parse_run_file(run_file).at("settings");
  const bool new_length = std::ranges::any_of(
      entries_, [](const Entry& e) { return e.given && e.option.scope == Scope::length; });
  Differences differences;
  for (const Entry& entry : entries_) {
    const Option& option = entry.option;
    if (option.scope == Scope::invocation) continue;
    if (!option.if_not_stored.empty()) stored.as_table().emplace(option.name, option.if_not_stored);
    const auto wanted = to_toml(entry);
    const bool stays = entry.given || (new_length && option.scope == Scope::length);

    // The stored value is read through the entry's own target, so that both are spelt the same way.
    std::optional<std::string> before;
    std::visit(
        [&](auto* target) {
          const auto value = *target;
          if (!stored.contains(option.name)) return;
          store_toml(entry, stored.at(option.name), run_file);
          before = to_toml(entry);
          if (stays) *target = value;
        },
        entry.target);

    if (before == wanted) continue;
    if (stays) {
      (option.scope == Scope::fixed ? differences.refused : differences.changed)
          .push_back(
              fmt::format("{} {} -> {}", option.name, before.value_or("unset"), wanted.value_or("unset")));
    } else if (before && wanted && wanted != R"("")") {
      differences.kept.push_back(fmt::format("{} = {}", option.name, *before));
    }
  }
  return differences;
}

RunIdentity Options::read_identity(const fs::path& run_file) {
  const toml::value file = parse_run_file(run_file);
  return {.task = toml::find_or<std::string>(file, "task", ""),
          .data = toml::find_or<std::string>(file, "data", "")};
}

std::string Options::run_file_text(const RunIdentity& identity) const {
  std::string text = fmt::format("format = {}\ntask = \"{}\"\ndata = \"{}\"\n\n[settings]\n", run_format,
                                 identity.task, identity.data);
  for (const Entry& entry : entries_) {
    const auto value = to_toml(entry);
    if (value && entry.option.scope != Scope::invocation)
      text += fmt::format("{} = {}\n", entry.option.name, *value);
  }
  // A value that TOML cannot hold would make a run that cannot resume.
  std::istringstream stream(text);
  try {
    toml::parse(stream);
  } catch (const std::exception&) {
    throw BadInput("a path or setting is not valid UTF-8; rename the file or retype the setting");
  }
  return text;
}

}  // namespace headroom::settings
