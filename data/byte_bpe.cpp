#include "data/byte_bpe.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <bitset>
#include <limits>

#include "data/bpe_files.h"
#include "data/bpe_merger.h"
#include "data/utf8.h"
#include "data/word_split.h"
#include "runtime/error.h"

namespace headroom::data {
namespace {

// Encodes one text. Most words have stood in it before, so their ids are copied from that place.
class Encoder {
 public:
  Encoder(const BpeFiles& files, const BpeMerger& merger, size_t bytes)
      : files_(files), merger_(merger), seen_(std::bit_ceil(std::min<size_t>(bytes / 8, 1 << 15))) {
    for (const AddedToken& token : files.added) starts_added_.set(static_cast<uint8_t>(token.text[0]));
    ids_.reserve(bytes / 3);
  }

  std::vector<int32_t> encode(std::string_view text) && {
    split_at_added(text, false, [&](std::string_view part) {
      split_at_added(part, true, [&](std::string_view plain) { append_words(plain); });
    });
    return std::move(ids_);
  }

 private:
  struct Seen {
    std::string_view word;
    uint32_t first_id = 0;  // an index of ids_
    uint32_t count = 0;
  };

  // Appends the added tokens of one kind, and passes on the text between them.
  template <class Between>
  void split_at_added(std::string_view text, bool normalized, const Between& between) {
    size_t start = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      if (!starts_added_[static_cast<uint8_t>(text[at])]) continue;
      const auto token = std::ranges::find_if(files_.added, [&](const AddedToken& added) {
        return added.normalized == normalized && text.substr(at).starts_with(added.text);
      });
      if (token == files_.added.end()) continue;
      const std::string_view before = text.substr(start, at - start);
      between(token->strips_left ? without_trailing_space(before) : before);
      ids_.push_back(token->id);
      start = at + token->text.size();
      if (token->strips_right) start = text.size() - without_leading_space(text.substr(start)).size();
      at = start - 1;
    }
    between(text.substr(start));
  }

  void append_words(std::string_view text) {
    for (size_t start = 0; start < text.size();) {
      const std::string_view word = text.substr(start, word_end(text, start) - start);
      start += word.size();
      Seen& seen = seen_[XXH3_64bits(word.data(), word.size()) & (seen_.size() - 1)];
      if (seen.word == word) {
        for (uint32_t i = 0; i < seen.count; ++i) ids_.push_back(ids_[seen.first_id + i]);
      } else {
        const auto first_id = static_cast<uint32_t>(ids_.size());
        merger_.append(word, scratch_, ids_);
        seen = {word, first_id, static_cast<uint32_t>(ids_.size()) - first_id};
      }
    }
  }

  const BpeFiles& files_;
  const BpeMerger& merger_;
  BpeMerger::Scratch scratch_;
  std::bitset<256> starts_added_;
  std::vector<Seen> seen_;  // by the word's hash
  std::vector<int32_t> ids_;
};

}  // namespace

ByteBpe::ByteBpe(const fs::path& model_folder)
    : files_(std::make_shared<BpeFiles>(read_bpe_files(model_folder))),
      merger_(std::make_shared<BpeMerger>(*files_)) {}

std::vector<int32_t> ByteBpe::encode(std::string_view utf8) const {
  if (utf8.size() > std::numeric_limits<int32_t>::max())
    throw BadInput("cannot encode 2 GiB of text at once");
  const size_t valid = utf8_prefix(utf8);
  if (valid < utf8.size()) throw BadInput("the text is not UTF-8 at byte {}", valid + 1);
  return Encoder(*files_, *merger_, utf8.size()).encode(utf8);
}

std::string_view ByteBpe::bytes(int32_t token) const {
  if (token < 0 || token >= size()) return {};
  return files_->tokens[token];
}

int32_t ByteBpe::size() const { return static_cast<int32_t>(files_->tokens.size()); }

int32_t ByteBpe::end_of_text() const { return files_->end_of_text; }

std::string ByteBpe::fingerprint() const {
  auto hash = static_cast<uint64_t>(end_of_text());
  const auto add = [&](const auto& items) {
    hash = XXH3_64bits_withSeed(items.data(), items.size() * sizeof(items[0]), hash);
  };
  add(files_->byte_ids);
  add(files_->merges);
  for (const AddedToken& token : files_->added) {
    // The order of the two searches matters only among several tokens.
    const bool second_search = token.normalized && files_->added.size() > 1;
    add(fmt::format("{} {} {} {} {}", token.id, token.strips_left, token.strips_right, second_search,
                    token.text));
  }
  return fmt::format("{:016x}", hash);
}

void ByteBpe::save(const fs::path& folder) const {
  fs::create_directories(folder);
  for (const auto& [name, contents] : files_->contents) write_file(folder / name, contents);
}

size_t ByteBpe::last_cut(std::string_view excerpt) const {
  // Within this distance of either end, a character or an added token may be incomplete.
  const size_t margin = std::max(files_->added.front().text.size(), max_utf8_character);
  if (excerpt.size() < 2 * margin) return 0;
  for (size_t at = excerpt.size() - margin; at >= margin; --at) {
    if (is_continuation_byte(excerpt[at]) || !always_splits(excerpt, at)) continue;
    const bool touches_added = std::ranges::any_of(files_->added, [&](const AddedToken& token) {
      const size_t length = token.text.size();
      return excerpt.substr(at - length, 2 * length - 1).contains(token.text);
    });
    if (!touches_added) return at;
  }
  return 0;
}

}  // namespace headroom::data
