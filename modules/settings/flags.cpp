// Options from the command line.

#define CXXOPTS_NO_REGEX
#define CXXOPTS_VECTOR_DELIMITER '\0'  // a comma is an ordinary character in a path or a prompt
#include <algorithm>
#include <cxxopts.hpp>
#include <map>

#include "runtime/error.h"
#include "runtime/process.h"
#include "settings/command.h"
#include "settings/options.h"
#include "settings/values.h"

namespace headroom::settings {
namespace {

std::string help_of(const Options::Entry& entry) {
  const std::string value = to_toml(entry).value_or("false");
  const bool blank = value == "false" || value == "\"\"" || value == "[]";
  // A command's own default replaces the usual one.
  std::string help =
      entry.option.help.substr(0, blank ? std::string::npos : entry.option.help.find(" (default: "));
  for (size_t i = 0; i < entry.option.choices.size(); ++i)
    help += (i == 0 ? ": " : ", ") + entry.option.choices[i];
  if (!entry.option.alias.empty()) help += fmt::format(" [or --{}]", entry.option.alias);
  return blank ? help
               : fmt::format("{} (default: {}{})", help, value,
                             entry.option.unit == Unit::seconds && value != "0" ? "s" : "");
}

std::string placeholder_of(const Options::Entry& entry) {
  if (entry.option.unit != Unit::none) return entry.option.unit == Unit::seconds ? "TIME" : "SIZE";
  const bool text = std::holds_alternative<std::string*>(entry.target) ||
                    std::holds_alternative<std::vector<std::string>*>(entry.target);
  return text ? "TEXT" : "N";
}

}  // namespace

Options::Options(std::string command, std::string summary, std::string example)
    : command_(std::move(command)), summary_(std::move(summary)), example_(std::move(example)) {}

bool Options::given(std::string_view name) const {
  return std::ranges::any_of(entries_, [&](const Entry& e) { return e.given && e.option.name == name; });
}

std::string Options::own_name(std::string name) const {
  std::ranges::replace(name, '_', '-');
  const auto found = std::ranges::find(entries_, name, [](const Entry& entry) { return entry.option.alias; });
  return found == entries_.end() || name.empty() ? name : found->option.name;
}

void Options::set(std::string_view name, const std::string& word) {
  Entry& entry = *std::ranges::find(entries_, name, [](const Entry& each) { return each.option.name; });
  store(entry, {word}, "--" + entry.option.name);
  entry.given = true;
}

void Options::parse(int argc, const char* const* argv) {
  cxxopts::Options parser(command_, summary_ + "\n");
  parser.set_width(110).allow_unrecognised_options();
  std::vector<std::string> names{"--config", "--help", "--version"};
  for (const Entry& entry : entries_) {
    const std::string& name = entry.option.name;
    names.push_back("--" + name);
    if (std::holds_alternative<bool*>(entry.target)) {
      parser.add_options()(name, help_of(entry), cxxopts::value<bool>());
    } else if (std::holds_alternative<std::vector<std::string>*>(entry.target)) {
      parser.add_options()(name, help_of(entry), cxxopts::value<std::vector<std::string>>(), "TEXT");
    } else {
      parser.add_options()(name, help_of(entry), cxxopts::value<std::string>(), placeholder_of(entry));
    }
    if (entry.option.positional) {
      parser.parse_positional(name);
      parser.positional_help(fmt::format("[{}]", name)).show_positional_help();
    }
  }
  parser.add_options()("config", "TOML file whose keys are these flags; a flag wins over it",
                       cxxopts::value<std::string>(),
                       "FILE")("h,help", "Show this help")("version", "Show the version");

  std::vector<std::string> command(argv, argv + argc);
  for (std::string& word : command) {
    const size_t end = std::min(word.size(), word.find('='));
    const std::string flag = word.starts_with("--") ? "--" + own_name(word.substr(2, end - 2)) : "";
    if (std::ranges::contains(names, flag)) word.replace(0, end, flag);
  }
  cxxopts::ParseResult result;
  try {
    result = parser.parse(argc, c_strings(command).data());
  } catch (const std::exception& error) {
    throw BadInput("{}; see --help", error.what());
  }
  if (result.count("help") + result.count("version") > 0) {
    write_output(result.count("help") > 0 ? parser.help() : "headroom " HEADROOM_VERSION "\n");
    throw Answered{};  // NOLINT(bugprone-std-exception-baseclass): no handler of errors may catch it
  }

  std::map<std::string, std::vector<std::string>> words;
  for (const auto& argument : result.arguments()) words[argument.key()].push_back(argument.value());
  std::vector<std::string> strays = result.unmatched();
  for (const Entry& entry : entries_) {
    // cxxopts takes a flag that it cannot spell, such as --x, for a positional argument.
    if (!entry.option.positional) continue;
    std::ranges::copy_if(words[entry.option.name], std::back_inserter(strays),
                         [](const std::string& word) { return word.starts_with("--"); });
  }
  if (!strays.empty()) {
    const std::string flag = strays.front().substr(0, strays.front().find('='));
    if (!flag.starts_with('-'))
      throw BadInput(
          "unexpected argument '{}'; {}", strays.front(),
          example_.empty() ? "see --help" : fmt::format("write, for example: {} {}", command_, example_));
    throw BadInput("unknown flag {}; did you mean {}?", flag, nearest(flag, names));
  }

  if (words.contains("config")) read_config(words["config"].back());
  for (Entry& entry : entries_) {
    if (words[entry.option.name].empty()) continue;
    store(entry, words[entry.option.name], "--" + entry.option.name);
    entry.given = true;
  }
}

}  // namespace headroom::settings
