#include "data/text_reader.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <utility>

#include "data/utf8.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

using namespace std::string_view_literals;
using Pair = std::pair<std::string_view, std::string_view>;

constexpr size_t block_bytes = size_t{1} << 18;

// UTF-32's first mark starts with UTF-16's, so the order matters.
constexpr std::array<Pair, 5> byte_order_marks{{{"\xEF\xBB\xBF", "utf-8"},
                                                {"\xFF\xFE\0\0"sv, "utf-32le"},
                                                {"\0\0\xFE\xFF"sv, "utf-32be"},
                                                {"\xFF\xFE", "utf-16le"},
                                                {"\xFE\xFF", "utf-16be"}}};

// Python's spellings that iconv lacks.
constexpr std::array<Pair, 3> aliases{
    {{"latin-1", "latin1"}, {"utf-8-sig", "utf-8"}, {"mac-roman", "macintosh"}}};

std::shared_ptr<void> open_converter(const std::string& encoding) {
  std::string name = ascii_lower(encoding);
  const auto* const alias = std::ranges::find(aliases, name, &Pair::first);
  if (alias != aliases.end()) name = alias->second;
  if (name == "utf-8" || name == always_utf8) return nullptr;
  iconv_t converter = iconv_open("utf-8", name.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    throw BadInput(
        "--encoding {} is unknown; common ones are utf-8, cp1252, latin1 and utf-16le, and `iconv -l` lists "
        "all",
        encoding);
  }
  return {converter, iconv_close};
}

// A tenth of random bytes are control characters. Text may have a stray few.
bool is_mostly_control(std::string_view text) {
  const auto controls = std::ranges::count_if(
      text, [](unsigned char byte) { return byte < ' ' && (byte < '\t' || byte > '\r') && byte != '\033'; });
  return controls >= 4 && controls * 20 > std::ssize(text);
}

}  // namespace

TextReader::TextReader(const fs::path& path, std::string encoding, LoneReturn lone_return)
    : file_(path), encoding_(std::move(encoding)), lone_return_(lone_return) {
  // A pipe may deliver less than a byte-order mark at first.
  while (!file_ended_ && raw_.size() < 4 && !raw_.ends_with('\n')) read_more();
  if (raw_.starts_with("version https://git-lfs")) {
    throw BadInput("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
  }
  const auto* const marked =
      std::ranges::find_if(byte_order_marks, [&](const Pair& mark) { return raw_.starts_with(mark.first); });
  if (marked != byte_order_marks.end()) {
    raw_.erase(0, marked->first.size());
    encoding_ = marked->second;
  }
  converter_ = open_converter(encoding_);
}

void TextReader::read_more() {
  // A folder may hold a million small files, so the first read asks for little.
  const size_t kept = raw_.size();
  const size_t wanted = raw_.capacity() < 4096 ? 4096 : block_bytes;
  raw_.resize(kept + wanted);
  const size_t count = file_.read(raw_.data() + kept, wanted);
  raw_.resize(kept + count);
  file_ended_ = count == 0;
  raw_is_new_ = true;
}

// Moves what it can from raw_ to block_. Returns false if it stopped at invalid bytes.
bool TextReader::decode() {
  raw_is_new_ = false;
  size_t left = raw_.size();
  if (converter_) {
    const size_t start = block_.size();
    size_t room = max_utf8_character * (raw_.size() + 4);
    block_.resize(start + room);
    char* from = raw_.data();
    char* to = block_.data() + start;
    iconv(converter_.get(), &from, &left, &to, &room);
    if (file_ended_) iconv(converter_.get(), nullptr, nullptr, &to, &room);
    block_.resize(block_.size() - room);
  } else {
    const size_t valid = utf8_prefix(raw_);
    block_.append(raw_, 0, valid);
    left -= valid;
  }
  raw_.erase(0, raw_.size() - left);
  return left == 0 || (!file_ended_ && left < max_utf8_character);
}

void TextReader::unify_line_ends() {
  held_return_ = !file_ended_ && block_.ends_with('\r');
  if (held_return_) block_.pop_back();
  size_t kept = std::min(block_.find('\r'), block_.size());
  for (size_t at = kept; at < block_.size(); ++at) {
    const bool is_return = block_[at] == '\r';
    if (is_return && block_[at + 1] == '\n') continue;
    block_[kept++] = is_return && lone_return_ == LoneReturn::ends_line ? '\n' : block_[at];
  }
  block_.resize(kept);
}

void TextReader::fail_as_binary() const {
  throw BadInput(
      "{} is binary, not text; unpack an archive, export a document as text, or pass --encoding utf-16le if "
      "that is what it is",
      path().string());
}

std::string_view TextReader::next_block() {
  block_.clear();
  while (block_.empty() && (!file_ended_ || !raw_.empty())) {
    const bool first = lines_decoded_ == 0 && !inside_line_;
    if (!file_ended_ && (!raw_is_new_ || file_.ready())) read_more();
    if (held_return_) block_ = "\r";
    const bool valid = decode();
    if (first && (is_mostly_control(block_) || (!valid && !converter_ && is_mostly_control(raw_)))) {
      fail_as_binary();
    }
    unify_line_ends();
    lines_decoded_ += std::ranges::count(block_, '\n');
    if (!valid && encoding_ == always_utf8)
      fail(lines_decoded_ + 1, "the byte {:#04x} is not utf-8; save the file as UTF-8",
           static_cast<uint8_t>(raw_[0]));
    if (!valid) {
      fail(lines_decoded_ + 1,
           "the byte {:#04x} is not {}; save the file as UTF-8, or if all the files share another encoding, "
           "name it with --encoding (cp1252 is common on Windows)",
           static_cast<uint8_t>(raw_[0]), encoding_);
    }
    if (!block_.empty()) inside_line_ = !block_.ends_with('\n');
  }
  if (block_.empty() && std::exchange(inside_line_, false)) block_ = "\n";
  return block_;
}

bool TextReader::next_line(std::string& line) {
  line.clear();
  while (true) {
    const size_t end = block_.find('\n', block_used_);
    line.append(block_, block_used_, end - block_used_);
    if (line.size() > max_record_bytes) {
      fail(line_number_ + 1, "the line is longer than {}, the limit; split it",
           format_bytes(max_record_bytes));
    }
    if (end != std::string::npos) {
      block_used_ = end + 1;
      ++line_number_;
      return true;
    }
    block_used_ = 0;
    if (next_block().empty()) return false;
  }
}

bool TextReader::line_ready() const {
  return file_ended_ || block_.find('\n', block_used_) != std::string::npos ||
         (raw_is_new_ && raw_.contains('\n')) || file_.ready();
}

std::string extension_of(const fs::path& path) {
  const std::string extension = ascii_lower(path.extension().string());
  return extension == ".gz" ? extension_of(path.stem()) : extension;
}

std::string read_text(const fs::path& path, std::string encoding, size_t most_bytes) {
  TextReader reader(path, std::move(encoding), LoneReturn::ends_line);
  std::string text;
  for (std::string_view block; !(block = reader.next_block()).empty();) {
    text += block;
    if (text.size() > most_bytes)
      throw BadInput("{} is over {} MiB, too large for a file of its kind", path.string(), most_bytes >> 20);
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view spaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

}  // namespace headroom::data
