#include "data/parallel_corpus.h"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <array>
#include <unordered_set>

#include "data/pair_writer.h"
#include "data/token_cache.h"
#include "runtime/log.h"

namespace headroom::data {
namespace {

static_assert(max_sentence_tokens < overlong);

// Raise this when a change to the readers gives other records for the same files.
constexpr int record_version = 1;

constexpr int64_t resident_ids = TokenFile::resident_ids;
constexpr int64_t reads_between_releases = 64;  // a read can map 64 KiB or more

uint64_t hash_ids(std::span<const int32_t> ids) { return XXH3_64bits(ids.data(), ids.size_bytes()); }

// Decides which pairs are used, and counts the others by reason.
class Sieve {
 public:
  explicit Sieve(PairLengths longest)
      : longest_{std::min(longest.source, max_sentence_tokens),
                 std::min(longest.target, max_sentence_tokens)} {}

  void hold_out(std::span<const int32_t> source) { held_sources_.insert(hash_ids(source)); }

  bool keeps(const TokenPair& pair) {
    if (pair.source.empty() || pair.target.empty()) {
      ++empty_;
    } else if (std::ssize(pair.source) > longest_.source || std::ssize(pair.target) > longest_.target) {
      ++too_long_;
    } else if (held_sources_.contains(hash_ids(pair.source))) {
      ++held_;
    } else {
      return true;
    }
    return false;
  }

  // Empty if all were kept.
  [[nodiscard]] std::string describe() const {
    std::vector<std::string> reasons;
    if (empty_ > 0) reasons.push_back(format_count(empty_) + " with an empty side");
    if (too_long_ > 0) {
      reasons.push_back(fmt::format("{} too long (over {} source or {} target tokens)",
                                    format_count(too_long_), longest_.source, longest_.target));
    }
    if (held_ > 0) reasons.push_back(format_count(held_) + " held out for validation");
    return fmt::to_string(fmt::join(reasons, ", "));
  }

 private:
  PairLengths longest_;
  std::unordered_set<uint64_t> held_sources_;
  int64_t empty_ = 0;
  int64_t too_long_ = 0;
  int64_t held_ = 0;
};

struct UnknownShare {
  int32_t unknown_id;
  int64_t unknown = 0;
  int64_t all = 0;

  void add(std::span<const int32_t> ids) {
    unknown += std::ranges::count(ids, unknown_id);
    all += std::ssize(ids);
  }

  void check(const fs::path& path) const {
    const double percent = 100 * static_cast<double>(unknown) / static_cast<double>(all);
    if (percent > 50) {
      throw BadInput(
          "{:.0f}% of the tokens in {} are not in its vocabulary; check that the vocabulary is this "
          "language's, and was made from text cut the same way",
          percent, path.string());
    }
    if (percent >= 1) log("{:.1f}% of the tokens in {} are unknown", percent, path.string());
  }
};

TokenPair read_record(const TokenFile& file, int64_t offset) {
  std::array<int32_t, 2> lengths{};
  file.copy(offset, lengths);
  TokenPair pair{std::vector<int32_t>(lengths[0]), std::vector<int32_t>(lengths[1])};
  file.copy(offset + 2, pair.source);
  file.copy(offset + 2 + lengths[0], pair.target);
  return pair;
}

}  // namespace

ParallelCorpus::ParallelCorpus(const ParallelText& text, const PairSurvey& survey,
                               const PairTokenizer& tokenizer, const CorpusSpec& spec) {
  const TokenCache cache(cache_folder() / "tokens");
  const std::string method = fmt::format("pairs {} {} {}", record_version, tokenizer.source.fingerprint(),
                                         tokenizer.target.fingerprint());
  for (size_t i = 0; i < text.corpora.size(); ++i) {
    const PairFiles& names = text.corpora[i];
    const uint64_t key = XXH3_64bits_withSeed(method.data(), method.size(), survey.hashes[i]);
    files_.push_back(cache.get(fmt::format("{:016x}", key), record_range(tokenizer), [&](File& out) {
      PairReader reader(names, text.encoding);
      write_pair_records(reader, tokenizer, spec.threads, out);
      if (reader.hash() != survey.hashes[i]) {
        throw BadInput("{} or {} changed while it was being read; try again once it is written",
                       names.source.string(), names.target.string());
      }
    }));
    add_part(names, tokenizer, spec);
  }
}

void ParallelCorpus::add_part(const PairFiles& names, const PairTokenizer& tokenizer,
                              const CorpusSpec& spec) {
  Sieve sieve(spec.longest);
  for (const TextPair& pair : spec.held_out) sieve.hold_out(tokenizer.source.encode(pair.source));
  UnknownShare sources{tokenizer.source.vocabulary().unknown_id()};
  UnknownShare targets{tokenizer.target.vocabulary().unknown_id()};
  const TokenFile& file = *files_.back();
  Part part{.first = size(), .pairs = 0, .target_tokens = 0};
  for (int64_t offset = 0, released = 0; offset < file.size();) {
    const TokenPair pair = read_record(file, offset);
    const PairLengths lengths{std::ssize(pair.source), std::ssize(pair.target)};
    sources.add(pair.source);
    targets.add(pair.target);
    if (sieve.keeps(pair)) {
      index_.push_back({static_cast<uint64_t>(offset), static_cast<uint32_t>(lengths.source),
                        static_cast<uint32_t>(lengths.target)});
      longest_ = {std::max(longest_.source, lengths.source), std::max(longest_.target, lengths.target)};
      ++part.pairs;
      part.target_tokens += lengths.target + 1;
    }
    offset += 2 + lengths.source + lengths.target;
    if (offset - released > resident_ids) {
      file.release();
      released = offset;
    }
  }
  sources.check(names.source);
  targets.check(names.target);
  const std::string both = fmt::format("{} and {}", names.source.string(), names.target.string());
  const std::string dropped = sieve.describe();
  if (part.pairs == 0) throw BadInput("{} have no pair left to learn from: {}", both, dropped);
  if (!dropped.empty()) log("Pairs left out of {}: {}", both, dropped);
  parts_.push_back(part);
}

int64_t ParallelCorpus::target_tokens() const {
  int64_t tokens = 0;
  for (const Part& part : parts_) tokens += part.target_tokens;
  return tokens;
}

TokenPair ParallelCorpus::pair(int64_t pair) const {
  if (++reads_ % reads_between_releases == 0) {
    for (const auto& file : files_) {
      if (file->size() > resident_ids) file->release();
    }
  }
  const auto after = std::ranges::upper_bound(parts_, pair, {}, &Part::first);
  return read_record(*files_[after - parts_.begin() - 1], index_[pair].offset);
}

std::string ParallelCorpus::fingerprint() const {
  std::string hashes;
  for (const auto& file : files_) hashes += file->hash();
  return fmt::format("{:016x}", XXH3_64bits(hashes.data(), hashes.size()));
}

std::vector<ValidationPair> validation_pairs(const std::vector<TextPair>& pairs,
                                             const PairTokenizer& tokenizer, PairLengths longest) {
  Sieve sieve(longest);
  std::vector<ValidationPair> kept;
  for (const TextPair& pair : pairs) {
    TokenPair ids{tokenizer.source.encode(pair.source), tokenizer.target.encode(pair.target)};
    if (sieve.keeps(ids)) kept.push_back({std::move(ids), pair.target});
  }
  const std::string dropped = sieve.describe();
  if (kept.empty() && !pairs.empty()) throw BadInput("no validation pair is left: {}", dropped);
  if (!dropped.empty()) log("Pairs left out of validation: {}", dropped);
  return kept;
}

}  // namespace headroom::data
