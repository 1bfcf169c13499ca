#pragma once

#include <string_view>

#include "data/columns.h"
#include "data/text_reader.h"

namespace headroom::data {

// Reads JSON Lines, or a file that is one array of rows. A row is a string, or an object whose chosen column
// is a string or a chat; a chat becomes one `speaker: text` line a turn.
void read_json_rows(TextReader& reader, std::string_view column, const RowSink& sink);

}  // namespace headroom::data
