#include "data/token_corpus.h"

#include <xxhash.h>

#include "data/documents.h"
#include "data/token_cache.h"
#include "data/token_writer.h"
#include "runtime/error.h"

namespace headroom::data {
namespace {

// Raise this when a change to the readers gives other ids for the same files.
constexpr int reader_version = 2;

// Covers everything that the ids depend on. Contents count, since an edit can keep a file's size and time.
// Empty if a file is a pipe, which can be read only once.
std::string cache_key(const std::vector<InputFile>& files, const TextSource& source, const ByteBpe& bpe) {
  std::string facts =
      fmt::format("{}\n{}\n{}\n{}", reader_version, bpe.fingerprint(), source.encoding, source.column);
  for (const InputFile& file : files) {
    if (!fs::is_regular_file(file.path)) return "";
    facts += fmt::format("\n{} {}", hash_file(file.path), static_cast<int>(text_format(file.path)));
  }
  return fmt::format("{:016x}", XXH3_64bits(facts.data(), facts.size()));
}

}  // namespace

TokenCorpus::TokenCorpus(const TextSource& source, const ByteBpe& bpe, int threads) {
  const std::vector<InputFile> files = find_input_files(source.paths);
  const std::string key = cache_key(files, source, bpe);
  tokens_ = TokenCache(cache_folder() / "tokens").get(key, bpe.size(), [&](File& out) {
    TokenWriter writer(bpe, threads, out);
    read_documents(files, source, bpe.bytes(bpe.end_of_text()),
                   [&](std::string_view text, const fs::path& origin) { writer.append(text, origin); });
    writer.finish();
    if (cache_key(files, source, bpe) != key) {
      throw BadInput("the text changed while it was being read; try again once it is written");
    }
  });
}

int64_t TokenCorpus::size() const { return tokens_->size(); }

void TokenCorpus::copy(int64_t start, std::span<int32_t> out) const {
  tokens_->copy(start, out);
  if (tokens_->size() > TokenFile::resident_ids) tokens_->release();
}

std::string TokenCorpus::fingerprint() const { return tokens_->hash(); }

}  // namespace headroom::data
