#include "data/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <vector>

#include "runtime/error.h"

namespace headroom::data {
namespace {

constexpr uint32_t most_steps = 200'000;

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

}  // namespace

Pattern::Pattern(const std::string& source) {
  int error = 0;
  PCRE2_SIZE at = 0;
  // ALT_BSUX reads \u00e9 as Python does.
  pcre2_code* code = pcre2_compile(bytes_of(source), source.size(), PCRE2_UTF | PCRE2_UCP | PCRE2_ALT_BSUX,
                                   &error, &at, nullptr);
  if (code == nullptr) {
    std::array<PCRE2_UCHAR, 200> cause{};
    pcre2_get_error_message(error, cause.data(), cause.size());
    throw BadInput("`{}` is not a regular expression: {}", source, reinterpret_cast<char*>(cause.data()));
  }
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
}

void Pattern::for_each_match(std::string_view text, const std::function<void(Match)>& visit) const {
  const auto* code = static_cast<const pcre2_code*>(code_.get());
  const std::shared_ptr<pcre2_match_data> found(pcre2_match_data_create_from_pattern(code, nullptr),
                                                pcre2_match_data_free);
  const std::shared_ptr<pcre2_match_context> limits(pcre2_match_context_create(nullptr),
                                                    pcre2_match_context_free);
  pcre2_set_match_limit(limits.get(), most_steps);
  const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(found.get());
  std::vector<std::string_view> groups(pcre2_get_ovector_count(found.get()));
  for (size_t at = 0; at < text.size(); at = ends[1]) {
    if (pcre2_match(code, bytes_of(text), text.size(), at, PCRE2_NOTEMPTY | PCRE2_NO_UTF_CHECK, found.get(),
                    limits.get()) < 0) {
      return;
    }
    for (size_t i = 0; i < groups.size(); ++i)
      groups[i] = ends[2 * i] == PCRE2_UNSET ? "" : text.substr(ends[2 * i], ends[2 * i + 1] - ends[2 * i]);
    visit(groups);
  }
}

}  // namespace headroom::data
