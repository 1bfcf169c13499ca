#include "data/documents.h"

#include <algorithm>

#include "data/csv_rows.h"
#include "data/json_rows.h"
#include "data/text_reader.h"
#include "runtime/log.h"

namespace headroom::data {

TextFormat text_format(const fs::path& path) {
  const std::string extension = extension_of(path);
  if (extension == ".csv" || extension == ".tsv") return TextFormat::csv;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return TextFormat::json;
  return TextFormat::plain;
}

void read_documents(const std::vector<InputFile>& files, const TextSource& source, std::string_view separator,
                    const TextSink& sink) {
  if (files.empty()) throw BadInput("no text was given; name a file, a folder or a glob");
  const auto is_plain = [](const InputFile& file) { return text_format(file.path) == TextFormat::plain; };
  if (!source.column.empty() && std::ranges::all_of(files, is_plain)) {
    throw BadInput(
        "--column needs a table, but {} is read as plain text; a table's name ends in .csv, .tsv or .jsonl",
        files[0].path.string());
  }

  int64_t documents = 0;
  int64_t blanks = 0;
  for (const InputFile& file : files) {
    const int64_t earlier = documents;
    const auto start_document = [&](std::string_view text) {
      if (trimmed(text).empty()) {
        ++blanks;
        return;
      }
      if (documents++ > 0) sink(separator, file.path);
      sink(text, file.path);
    };
    TextReader reader(file.path, source.encoding, LoneReturn::ends_line);
    if (is_plain(file)) {
      std::string opening(reader.next_block());
      std::string_view block = reader.next_block();
      for (; !block.empty() && trimmed(opening).empty() && opening.size() < (1 << 20);
           block = reader.next_block()) {
        opening += block;
      }
      if (!block.empty() && trimmed(opening).empty()) {
        throw BadInput("{} starts with more than 1 MiB of white space; remove it", file.path.string());
      }
      start_document(opening);
      for (; !block.empty(); block = reader.next_block()) sink(block, file.path);
    } else if (text_format(file.path) == TextFormat::csv) {
      read_csv_rows(reader, source.column, start_document);
    } else {
      read_json_rows(reader, source.column, start_document);
    }
    if (file.named && documents == earlier)
      throw BadInput("{} is empty: it holds no text", file.path.string());
  }
  if (documents == 0) throw BadInput("the files in {} are all empty", source.paths[0]);
  if (blanks > 0) log("Passed over {} rows or files without text", format_count(blanks));
}

}  // namespace headroom::data
