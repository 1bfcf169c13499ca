#include "data/translation_scores.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <unordered_map>
#include <vector>

#include "data/utf8.h"
#include "data/word_split.h"

namespace headroom::data {
namespace {

constexpr size_t bleu_order = 4;
constexpr size_t chrf_order = 6;

// A text with nothing between its units (words or characters), so that a run of units is a substring.
struct Units {
  std::string text;
  std::vector<size_t> starts{0};  // and the end

  [[nodiscard]] size_t runs(size_t length) const { return starts.size() - std::min(length, starts.size()); }
  [[nodiscard]] std::string_view run(size_t first, size_t length) const {
    return std::string_view(text).substr(starts[first], starts[first + length] - starts[first]);
  }
};

// Calls `use` with each character, and whether Python's str.split takes it for white space.
template <class Use>
void for_each_spacing(std::string_view text, const Use& use) {
  for_each_character(text, [&](std::string_view character) {
    use(character,
        (character[0] >= '\x1C' && character[0] <= '\x1F') || without_leading_space(character).empty());
  });
}

Units characters_of(std::string_view text) {
  Units units;
  for_each_spacing(text, [&](std::string_view character, bool space) {
    if (!space) units.starts.push_back((units.text += character).size());
  });
  return units;
}

// Each word ends in a space.
Units words_of(const std::string& text) {
  Units units;
  for_each_spacing(text + ' ', [&](std::string_view character, bool space) {
    if (!space) {
      units.text += character;
    } else if (units.text.size() > units.starts.back()) {
      units.starts.push_back((units.text += ' ').size());
    }
  });
  return units;
}

std::string replace_all(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    (result += text.substr(0, at)) += with;
    text.remove_prefix(at + old.size());
  }
  return result += text;
}

// Puts spaces around byte `which` (0 or 1) of each pair that matches. As with a regular expression, matches
// do not overlap.
template <class Matches>
std::string set_apart(std::string_view text, size_t which, const Matches& matches) {
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at + 1 == text.size() || !matches(text[at], text[at + 1])) {
      result += text[at];
      continue;
    }
    result += which == 0 ? std::string{' ', text[at], ' ', text[at + 1]}
                         : std::string{text[at], ' ', text[at + 1], ' '};
    ++at;
  }
  return result;
}

std::string spaced_as_13a(std::string_view line) {
  using Escape = std::pair<std::string_view, std::string_view>;
  constexpr std::array<Escape, 5> escapes{
      {{"<skipped>", ""}, {"&quot;", "\""}, {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}}};
  constexpr std::string_view symbols = " !\"#$%&()*+/:;<=>?@[\\]^_`{|}~";
  const auto digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto point = [](char c) { return c == '.' || c == ','; };

  std::string plain(line);
  for (const auto& [old, with] : escapes) plain = replace_all(plain, old, with);
  std::string text;
  for (const char c : ' ' + plain + ' ')
    text += symbols.contains(c) ? std::string{' ', c, ' '} : std::string{c};
  text = set_apart(text, 1, [&](char a, char b) { return !digit(a) && point(b); });
  text = set_apart(text, 0, [&](char a, char b) { return point(a) && !digit(b); });
  return set_apart(text, 1, [&](char a, char b) { return digit(a) && b == '-'; });
}

// How many of the translation's runs of `length` units are in the reference, each of whose runs serves once.
double matches(const Units& translation, const Units& reference, size_t length) {
  std::unordered_map<std::string_view, int64_t> unused;
  for (size_t i = 0; i < reference.runs(length); ++i) ++unused[reference.run(i, length)];
  double found = 0;
  for (size_t i = 0; i < translation.runs(length); ++i)
    found += unused[translation.run(i, length)]-- > 0 ? 1 : 0;
  return found;
}

}  // namespace

// The two lengths; then for each order the translation's runs, and how many match.
BleuStatistics bleu_statistics(std::string_view translation, std::string_view reference, BleuWords words) {
  const auto cut = [&](std::string_view line) {
    return words_of(words == BleuWords::v13a ? spaced_as_13a(line) : std::string(line));
  };
  const Units ours = cut(translation);
  const Units theirs = cut(reference);
  BleuStatistics statistics{static_cast<double>(ours.runs(1)), static_cast<double>(theirs.runs(1))};
  for (size_t order = 1; order <= bleu_order; ++order) {
    statistics[2 * order] = static_cast<double>(ours.runs(order));
    statistics[2 * order + 1] = matches(ours, theirs, order);
  }
  return statistics;
}

double bleu(std::span<const double, 10> totals) {
  if (totals[3] == 0 || totals[2 * bleu_order] == 0) return 0;
  double mean_log = 0;
  double stand_in = 1;  // for an order with no match; it halves each time
  for (size_t order = 1; order <= bleu_order; ++order) {
    const double found = totals[2 * order + 1] > 0 ? totals[2 * order + 1] : stand_in /= 2;
    mean_log += std::log(found / totals[2 * order]) / bleu_order;
  }
  const double brevity = std::min(0.0, 1 - totals[1] / totals[0]);
  return 100 * std::exp(mean_log + brevity);
}

// For each order: the translation's runs (if the reference has any), the reference's, and how many match.
ChrfStatistics chrf_statistics(std::string_view translation, std::string_view reference) {
  const Units ours = characters_of(translation);
  const Units theirs = characters_of(reference);
  ChrfStatistics statistics{};
  for (size_t order = 1; order <= chrf_order && theirs.runs(order) > 0; ++order) {
    statistics[3 * order - 3] = static_cast<double>(ours.runs(order));
    statistics[3 * order - 2] = static_cast<double>(theirs.runs(order));
    statistics[3 * order - 1] = matches(ours, theirs, order);
  }
  return statistics;
}

double chrf(std::span<const double, 18> totals) {
  constexpr double beta_squared = 4;
  double precision = 0;
  double recall = 0;
  double orders = 0;
  for (size_t at = 0; at < totals.size(); at += 3) {
    if (totals[at] == 0) continue;
    precision += totals[at + 2] / totals[at];
    recall += totals[at + 2] / totals[at + 1];
    ++orders;
  }
  if (precision == 0) return 0;
  return 100 * (1 + beta_squared) * precision * recall / (beta_squared * precision + recall) / orders;
}

}  // namespace headroom::data
