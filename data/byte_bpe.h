#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/files.h"

namespace headroom::data {

struct BpeFiles;
class BpeMerger;

// GPT-2's byte-level BPE, with Hugging Face's ids. Copies share their tables; every method is thread-safe.
class ByteBpe {
 public:
  // Reads tokenizer.json, else vocab.json and merges.txt. Any other kind of tokenizer is a BadInput.
  explicit ByteBpe(const fs::path& model_folder);

  // Adds nothing around the text. Invalid UTF-8 is a BadInput.
  [[nodiscard]] std::vector<int32_t> encode(std::string_view utf8) const;

  // A token may end inside a character: see Utf8Stream. An id without a token, such as a padding row of the
  // embedding, has no bytes.
  [[nodiscard]] std::string_view bytes(int32_t token) const;

  // One more than the largest id.
  [[nodiscard]] int32_t size() const;
  [[nodiscard]] int32_t end_of_text() const;

  // Equal for tokenizers that give equal ids, whichever files they came from.
  [[nodiscard]] std::string fingerprint() const;

  // Writes the files that transformers' AutoTokenizer loads.
  void save(const fs::path& folder) const;

  // The last offset at which any text that contains `excerpt` can be cut in two without changing its ids, or
  // 0 if there is none. The excerpt may start and end anywhere.
  [[nodiscard]] size_t last_cut(std::string_view excerpt) const;

 private:
  std::shared_ptr<const BpeFiles> files_;
  std::shared_ptr<const BpeMerger> merger_;
};

}  // namespace headroom::data
