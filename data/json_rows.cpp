#include "data/json_rows.h"

#include <algorithm>

#include "runtime/json.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

using nlohmann::json;

// The first of the keys that `object` has, or nothing.
const json* first_member(const json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const auto found = object.find(key);
    if (found != object.end()) return &*found;
  }
  return nullptr;
}

class Rows {
 public:
  Rows(TextReader& reader, std::string_view column, const RowSink& sink)
      : reader_(reader), column_(column), sink_(sink) {}

  void read() {
    const bool named_json = extension_of(reader_.path()) == ".json";
    std::string line;
    for (bool first = true; reader_.next_line(line);) {
      if (trimmed(line).empty()) continue;
      // In JSON Lines, a whole array on the first line is a row: a chat.
      const bool opens_array = std::exchange(first, false) && trimmed(line).starts_with('[');
      if (opens_array && (named_json || !json::accept(line))) return read_array(line);
      sink_(row_text(parse(line, reader_.line_number())));
    }
  }

 private:
  void read_array(std::string& text) {
    const int64_t first_line = reader_.line_number();
    for (std::string line; reader_.next_line(line);) {
      (text += '\n') += line;
      if (text.size() > max_record_bytes) {
        throw BadInput(
            "{} is a JSON array of more than {}, the limit; convert it with `jq -c '.[]'` to .jsonl",
            reader_.path().string(), format_bytes(max_record_bytes));
      }
    }
    for (const json& row : parse(text, first_line)) {
      ++array_row_;
      sink_(row_text(row));
    }
  }

  [[nodiscard]] json parse(std::string_view text, int64_t first_line) const try {
    return json::parse(text);
  } catch (const json::parse_error& error) {
    const std::string_view what = error.what();  // "[KIND] parse error at PLACE: CAUSE; last read: TEXT"
    const std::string_view cause = what.substr(what.find(": ") + 2);
    reader_.fail(first_line + std::ranges::count(text.substr(0, error.byte - 1), '\n'),
                 "this is not JSON with a whole row on each line: {}",
                 cause.substr(0, cause.find("; last read")));
  } catch (const json::out_of_range&) {
    reader_.fail(first_line, "a number is too large for JSON");
  }

  [[nodiscard]] std::string place() const {
    return fmt::format("{}, {} {}", reader_.path().string(), array_row_ > 0 ? "row" : "line",
                       array_row_ > 0 ? array_row_ : reader_.line_number());
  }

  [[nodiscard]] std::string row_text(const json& row) {
    if (!row.is_object()) return value_text(row);
    if (row.empty()) return "";
    std::vector<std::string> names;
    for (const auto& item : row.items()) names.push_back(item.key());
    if (column_.empty() && !find_column(names, column_)) {
      if (const json* chat = first_member(row, {"messages", "conversations"})) return value_text(*chat);
    }
    const std::string name = names[choose_column(names, column_, [&] { return place(); })];
    // A row that lacks the text must not have its only other key, such as an id, taken for it.
    if (name != last_taken_ &&
        (std::ranges::contains(last_names_, name) || (!last_names_.empty() && row.contains(last_taken_)))) {
      throw BadInput(
          "{}: this row gives '{}' as its text, and the one before '{}'; one of them lacks the text's key",
          place(), name, last_taken_);
    }
    last_taken_ = name;
    last_names_ = std::move(names);
    return value_text(row[name]);
  }

  [[nodiscard]] std::string value_text(const json& value) const {
    if (!value.is_array()) return string_in(value);
    std::string chat;
    for (const json& turn : value) {
      const json* speaker = first_member(turn, {"role", "speaker", "from", "author", "name"});
      const json* content = first_member(turn, {"content", "text", "value", "message"});
      if (content == nullptr && turn.contains("tool_calls")) continue;
      if (speaker == nullptr || content == nullptr) {
        throw BadInput(R"({}: a list must be a chat, with turns like {{"role": "user", "content": "Hi"}})",
                       place());
      }
      const std::string said = content_text(*content);
      if (!said.empty()) chat += fmt::format("{}{}: {}", chat.empty() ? "" : "\n", string_in(*speaker), said);
    }
    return chat;
  }

  // A turn's content may be a list of parts, of which only some are text.
  [[nodiscard]] std::string content_text(const json& content) const {
    if (!content.is_array()) return string_in(content);
    std::string text;
    for (const json& part : content) {
      const json* words = part.is_object() ? first_member(part, {"text"}) : &part;
      if (words != nullptr) text += (text.empty() ? "" : " ") + string_in(*words);
    }
    return text;
  }

  [[nodiscard]] std::string string_in(const json& value) const {
    if (value.is_null()) return "";
    if (value.is_string()) return value.get<std::string>();
    throw BadInput(
        "{}: found a JSON {} where text should be; give the row a text, or choose another --column", place(),
        value.type_name());
  }

  TextReader& reader_;
  std::string_view column_;
  const RowSink& sink_;
  std::vector<std::string> last_names_;  // the keys of the object before
  std::string last_taken_;               // the one that gave its text
  int64_t array_row_ = 0;                // from 1; 0 in JSON Lines
};

}  // namespace

void read_json_rows(TextReader& reader, std::string_view column, const RowSink& sink) {
  Rows(reader, column, sink).read();
}

}  // namespace headroom::data
