#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace headroom::data {

// A regular expression over valid UTF-8, in PCRE2's syntax, which has nearly all of Python's. Thread-safe.
class Pattern {
 public:
  // Bad syntax is a BadInput.
  explicit Pattern(const std::string& source);

  // The whole match, then each group. They are parts of the text; a group that took no part is empty.
  using Match = std::span<const std::string_view>;
  // Visits the matches that are not empty, in order. A search that backtracks without end finds no more.
  void for_each_match(std::string_view text, const std::function<void(Match)>& visit) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace headroom::data
