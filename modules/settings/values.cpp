#include "settings/values.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>

#include "runtime/error.h"

namespace headroom::settings {
namespace {

using Suffixes = std::map<std::string, double>;

const Suffixes& suffixes(Unit unit) {
  static const Suffixes none{{"", 1}};
  static const Suffixes seconds{{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};
  static const Suffixes bytes{{"", 1},     {"b", 1},    {"m", 0x1p20}, {"mib", 0x1p20},
                              {"mb", 1e6}, {"gb", 1e9}, {"g", 0x1p30}, {"gib", 0x1p30}};
  if (unit == Unit::none) return none;
  return unit == Unit::seconds ? seconds : bytes;
}

std::string_view expectation(Unit unit, bool whole) {
  if (unit == Unit::seconds) return "a time such as 90s, 10m or 1h30m";
  if (unit == Unit::bytes) return "a size such as 4GiB or 800MiB";
  return whole ? "a whole number" : "a number";
}

// A number and its suffix; a time may have several.
std::optional<double> parse_quantity(std::string_view text, Unit unit) {
  if (text.size() > 100) return {};
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number)) return {};
  const auto* next = std::find_if(rest, text.end(), [](char c) { return c >= '0' && c <= '9'; });
  std::string suffix;
  for (const char c : std::string_view(rest, next)) {
    if (c != ' ') suffix += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  }
  const auto found = suffixes(unit).find(suffix);
  if (found == suffixes(unit).end()) return {};
  if (next == text.end()) return number * found->second;
  if (unit != Unit::seconds || suffix.empty()) return {};
  const auto remainder = parse_quantity({next, text.end()}, unit);
  return remainder ? std::optional(number * found->second + *remainder) : std::nullopt;
}

struct Parser {
  const Option& option;
  const std::vector<std::string>& words;
  std::string_view origin;

  [[nodiscard]] double number(bool whole) const {
    const auto value = parse_quantity(words.back(), option.unit);
    const bool fraction = value && whole && option.unit == Unit::none && *value != std::floor(*value);
    const bool no_unit = value && option.unit == Unit::bytes && *value < 0x1p20;
    if (!value || fraction || no_unit) {
      throw BadInput("{} must be {}, not '{}'", origin, expectation(option.unit, whole), words.back());
    }
    if (*value < option.min)
      throw BadInput("{} must be at least {}, not {}", origin, option.min, words.back());
    if (*value > option.max)
      throw BadInput("{} must be at most {}, not {}", origin, option.max, words.back());
    return *value;
  }

  void operator()(int64_t* target) const { *target = std::llround(number(true)); }
  void operator()(double* target) const { *target = number(false); }
  void operator()(std::vector<std::string>* target) const { *target = words; }

  template <class T>
  void operator()(std::optional<T>* target) const {
    (*this)(&target->emplace());
  }

  void operator()(bool* target) const {
    *target = words.back() == "true" || words.back() == "True";
    if (!*target && words.back() != "false" && words.back() != "False")
      throw BadInput("{} must be true or false, not '{}'", origin, words.back());
  }

  void operator()(std::string* target) const {
    if (!option.choices.empty() && !std::ranges::contains(option.choices, words.back())) {
      throw BadInput("{} cannot be '{}'; did you mean {}? It takes {}", origin, words.back(),
                     nearest(words.back(), option.choices), fmt::join(option.choices, ", "));
    }
    *target = words.back();
  }
};

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    const bool escaped = c == '"' || c == '\\' || std::iscntrl(static_cast<unsigned char>(c)) != 0;
    quoted += escaped ? fmt::format("\\u{:04X}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + '"';
}

struct Printer {
  using Text = std::optional<std::string>;

  Text operator()(const auto* value) const { return fmt::format("{}", *value); }
  Text operator()(const std::string* value) const { return quote(*value); }

  template <class T>
  Text operator()(const std::optional<T>* value) const {
    return *value ? (*this)(&**value) : std::nullopt;
  }

  Text operator()(const std::vector<std::string>* values) const {
    std::vector<std::string> quoted;
    std::ranges::transform(*values, std::back_inserter(quoted), quote);
    // toml11 takes quadratic time over a line of many values.
    return fmt::format("[{}]", fmt::join(quoted, quoted.size() > 20 ? ",\n  " : ", "));
  }
};

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

void store(const Options::Entry& entry, const std::vector<std::string>& words, std::string_view origin) {
  std::visit(Parser{entry.option, words, origin}, entry.target);
}

std::optional<std::string> to_toml(const Options::Entry& entry) {
  return std::visit([](const auto* value) { return Printer{}(value); }, entry.target);
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  return *std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    const bool part = candidate.starts_with(word) || word.ends_with(candidate);
    return part ? 1 : edit_distance(word, candidate);
  });
}

}  // namespace headroom::settings
