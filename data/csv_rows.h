#pragma once

#include <string_view>

#include "data/columns.h"
#include "data/text_reader.h"

namespace headroom::data {

// Reads one column of a table with a header. Fields are separated by commas, semicolons, tabs or bars.
void read_csv_rows(TextReader& reader, std::string_view column, const RowSink& sink);

}  // namespace headroom::data
