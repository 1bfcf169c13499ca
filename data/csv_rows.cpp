#include "data/csv_rows.h"

#include <algorithm>
#include <deque>

#include "runtime/log.h"

namespace headroom::data {
namespace {

using Fields = std::vector<std::string>;

constexpr std::string_view delimiters = "\t;,|";  // a tie goes to the earlier
constexpr char no_delimiter = '\n';
constexpr size_t header_search_lines = 20;
constexpr size_t npos = std::string::npos;

bool is_blank(std::string_view field) { return trimmed(field).empty(); }

// Splits the row that starts with `line`; `next_line(line)` supplies more while a quote is open. Returns
// false if that quote never ends its field. A field such as `"Well," she said` is taken as it stands.
template <class NextLine>
bool split_row(std::string line, char delimiter, Fields& fields, const NextLine& next_line) {
  fields.clear();
  for (size_t start = 0; start <= line.size();) {
    std::string& field = fields.emplace_back();
    const size_t opening = line.find_first_not_of(' ', start);
    if (opening != npos && line[opening] == '"') {
      bool one_line = true;
      size_t at = opening + 1;
      while (true) {
        const size_t quote = line.find('"', at);
        field.append(line, at, quote - at);
        if (quote == npos) {
          if (field.size() > max_record_bytes || !next_line(line)) return false;
          field += '\n';
          one_line = false;
          at = 0;
        } else if (line[quote + 1] == '"') {
          field += '"';
          at = quote + 2;
        } else {
          at = std::min(line.find_first_not_of(' ', quote + 1), line.size());
          break;
        }
      }
      if (at == line.size() || line[at] == delimiter) {
        start = at + 1;
        continue;
      }
      if (!one_line) return false;
    }
    field.assign(line, start, line.find(delimiter, start) - start);
    start += field.size() + 1;
  }
  return true;
}

Fields split_line(const std::string& line, char delimiter) {
  Fields fields;
  split_row(line, delimiter, fields, [](std::string&) { return false; });
  return fields;
}

// The one that gives the most fields.
char likeliest_delimiter(const std::string& line) {
  const char best =
      std::ranges::max(delimiters, {}, [&](char each) { return split_line(line, each).size(); });
  return split_line(line, best).size() > 1 ? best : no_delimiter;
}

class Table {
 public:
  Table(TextReader& reader, std::string_view wanted) : reader_(reader) {
    std::string line;
    for (size_t bytes = 0;
         bytes < (1 << 20) && ahead_.size() < header_search_lines && reader.next_line(line);) {
      if (ahead_.empty() && line.find_first_not_of(" \t;,|") == npos) continue;
      bytes += line.size();
      ahead_.push_back(line);
    }
    if (ahead_.empty()) return;
    if (ahead_.size() > 1 && ahead_[0].size() == 5 && ahead_[0].starts_with("sep="))
      ahead_.pop_front();  // Excel's
    if (!skip_to_named_header(wanted)) {
      delimiter_ = likeliest_delimiter(ahead_[0]);
      if (delimiter_ == no_delimiter && wanted.empty()) refuse_title();
    }
    next_row(header_);
    column_ = choose_column(header_, wanted, [&] { return reader.path().string(); });
    if (!find_column(header_, wanted)) {
      log("{}: line {} is taken as the header, '{:.40}', and the lines below it as text",
          reader.path().string(), row_line_, header_[column_]);
    }
  }

  void read(const RowSink& sink) {
    Fields fields;
    while (next_row(fields)) {
      if (std::ranges::all_of(fields, is_blank) || (header_.size() > 1 && fields == header_)) continue;
      while (is_blank(fields.back())) fields.pop_back();
      if (fields.size() > header_.size()) {
        reader_.fail(row_line_,
                     "the row has {} fields but the header has {}; put text that holds '{}' in quotes",
                     fields.size(), header_.size(), delimiter_ == '\t' ? "\\t" : std::string(1, delimiter_));
      }
      fields.resize(header_.size());
      // Blanks around the column's name show that the table is padded.
      const bool padded = trimmed(header_[column_]) != header_[column_];
      sink(padded ? trimmed(fields[column_]) : fields[column_]);
    }
  }

 private:
  // Titles and comments may stand above the header.
  bool skip_to_named_header(std::string_view wanted) {
    for (auto line = ahead_.begin(); line != ahead_.end(); ++line) {
      const char delimiter = likeliest_delimiter(*line);
      const Fields names = split_line(*line, delimiter);
      const auto count_named = [](const Fields& row) {
        return std::ssize(row) - std::ranges::count_if(row, is_blank);
      };
      if (!find_column(names, wanted)) continue;
      // A cell that reads `text` does not make its row the header if the first row is as wide.
      const bool first = line == ahead_.begin();
      if (!first && names.size() > 1 && count_named(split_line(ahead_[0], delimiter)) >= count_named(names))
        continue;
      if (!first)
        log("{}: passing over {} lines above the header", reader_.path().string(), line - ahead_.begin());
      ahead_.erase(ahead_.begin(), line);
      delimiter_ = delimiter;
      return true;
    }
    return false;
  }

  // One field above rows that all have the same, larger number is more likely a title than a header.
  void refuse_title() const {
    for (const char delimiter : delimiters) {
      std::vector<size_t> widths;
      for (size_t i = 1; i < ahead_.size(); ++i) {
        if (!is_blank(ahead_[i])) widths.push_back(split_line(ahead_[i], delimiter).size());
      }
      if (widths.size() < 3 || widths[0] == 1 || std::ranges::count(widths, widths[0]) < std::ssize(widths))
        continue;
      throw BadInput(
          "{} has one field in its first row and {} in the next ones; name the column with the text with "
          "--column",
          reader_.path().string(), widths[0]);
    }
  }

  bool next_line(std::string& line) {
    if (ahead_.empty()) return reader_.next_line(line);
    line = std::move(ahead_.front());
    ahead_.pop_front();
    return true;
  }

  bool next_row(Fields& fields) {
    std::string line;
    if (!next_line(line)) return false;
    row_line_ = reader_.line_number() - std::ssize(ahead_);
    if (!split_row(std::move(line), delimiter_, fields, [&](std::string& more) { return next_line(more); })) {
      reader_.fail(
          row_line_,
          "a quote opens a field but does not close it within {}; in a quoted field, write a quote as \"\"",
          format_bytes(max_record_bytes));
    }
    return true;
  }

  TextReader& reader_;
  std::deque<std::string> ahead_;  // lines read in search of the header
  char delimiter_ = no_delimiter;
  Fields header_;
  size_t column_ = 0;
  int64_t row_line_ = 0;
};

}  // namespace

void read_csv_rows(TextReader& reader, std::string_view column, const RowSink& sink) {
  Table(reader, column).read(sink);
}

}  // namespace headroom::data
