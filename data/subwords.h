#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/files.h"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace headroom::data {

// A sentencepiece model. Every method is thread-safe.
class Subwords {
 public:
  static Subwords read(const fs::path& path);

  // Learns BPE that leaves every character as it is. It has `size` pieces, four special ones included, or
  // fewer if the lines have no more, or more if their alphabet needs it. `options` are those of spm_train,
  // and win.
  static Subwords learn(const std::vector<std::string_view>& lines, int32_t size,
                        const std::map<std::string, std::string>& options = {});

  [[nodiscard]] std::vector<std::string> split(std::string_view text) const;
  [[nodiscard]] std::string join(const std::vector<std::string_view>& pieces) const;

  // Those that split can give, best first.
  [[nodiscard]] std::vector<std::string> pieces() const;
  // Whether a line's pieces are those of its words, one after the other.
  [[nodiscard]] bool splits_word_by_word() const { return splits_word_by_word_; }
  // The contents of the model's file.
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  Subwords(std::string bytes, std::string_view name);

  std::string bytes_;
  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
  bool splits_word_by_word_;
};

}  // namespace headroom::data
