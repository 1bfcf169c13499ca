#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom::data {

// Takes the text of each row of a table. The text may be blank.
using RowSink = std::function<void(std::string_view)>;

// The index of `wanted`, or of `text` if that is empty. An exact match wins over one in another case.
std::optional<size_t> find_column(const std::vector<std::string>& names, std::string_view wanted);

// The same, but with nothing wanted a lone named column serves too. Otherwise a BadInput lists the columns.
size_t choose_column(const std::vector<std::string>& names, std::string_view wanted,
                     const std::function<std::string()>& place);

}  // namespace headroom::data
