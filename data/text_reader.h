#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "data/byte_source.h"
#include "runtime/error.h"
#include "runtime/files.h"

namespace headroom::data {

// The most that a reader holds at once: a line, a table's row, or a JSON array.
inline constexpr size_t max_record_bytes = size_t{64} << 20;

// The encoding of a file that --encoding does not apply to.
inline constexpr const char* always_utf8 = "";

// What a carriage return means when no line feed follows it.
enum class LoneReturn : uint8_t { ends_line, is_text };

// Streams a file, gzip file or pipe as UTF-8, with no byte-order mark and with every line, the last too,
// ending in LF. Undecodable bytes and binary files are a BadInput. Use either next_block or next_line.
class TextReader {
 public:
  TextReader(const fs::path& path, std::string encoding, LoneReturn lone_return);

  // Whole characters, valid until the next call. Empty only at the end.
  std::string_view next_block();

  // Gives a line without its LF, or returns false at the end.
  bool next_line(std::string& line);
  // Whether more input is at hand, so that next_line need not wait for a person or another program.
  [[nodiscard]] bool line_ready() const;

  // Of the last line given, from 1.
  [[nodiscard]] int64_t line_number() const { return line_number_; }
  [[nodiscard]] const fs::path& path() const { return file_.path(); }

  template <class... Args>
  [[noreturn]] void fail(int64_t line, fmt::format_string<Args...> text, Args&&... args) const {
    throw BadInput("{}, line {}: {}", path().string(), line, fmt::format(text, std::forward<Args>(args)...));
  }

 private:
  void read_more();
  bool decode();
  void unify_line_ends();
  [[noreturn]] void fail_as_binary() const;

  ByteSource file_;
  std::string encoding_;
  LoneReturn lone_return_;
  std::shared_ptr<void> converter_;  // iconv's; none for UTF-8
  std::string raw_;                  // read but not decoded
  std::string block_;
  size_t block_used_ = 0;  // by next_line
  bool file_ended_ = false;
  bool raw_is_new_ = false;   // decode has not seen all of it
  bool held_return_ = false;  // a CR whose LF may start the next block
  bool inside_line_ = false;
  int64_t lines_decoded_ = 0;
  int64_t line_number_ = 0;
};

// In lower case, and from before any .gz.
std::string extension_of(const fs::path& path);

// All of a small file. One of over `most_bytes` is a BadInput.
std::string read_text(const fs::path& path, std::string encoding, size_t most_bytes);

// Without the ASCII white space at either end.
std::string_view trimmed(std::string_view text);

std::string ascii_lower(std::string_view text);

}  // namespace headroom::data
