#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "data/input_files.h"
#include "data/text_source.h"

namespace headroom::data {

enum class TextFormat : uint8_t { plain, csv, json };

// By the extension, in either case.
TextFormat text_format(const fs::path& path);

// Takes UTF-8 in pieces of whole characters, with the file that each came from.
using TextSink = std::function<void(std::string_view text, const fs::path& origin)>;

// Streams the files' documents with `separator` between them. A plain file is one document, and a table has
// one a row. Blank ones are passed over; a named file with no others, or no text at all, is a BadInput.
void read_documents(const std::vector<InputFile>& files, const TextSource& source, std::string_view separator,
                    const TextSink& sink);

}  // namespace headroom::data
