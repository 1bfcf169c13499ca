#include "data/pair_survey.h"

#include <xxhash.h>

#include <algorithm>
#include <map>

#include "data/vocabulary.h"
#include "runtime/log.h"
#include "runtime/stopwatch.h"

namespace headroom::data {
namespace {

constexpr size_t max_sample_pairs = 100'000;
constexpr size_t max_sample_bytes = size_t{48} << 20;
constexpr size_t max_sampled_line = 4096;  // bytes; sentencepiece passes over longer ones

size_t bytes_of(const TextPair& pair) { return pair.source.size() + pair.target.size(); }

// Keeps the pairs whose sources have the lowest hashes.
class Sampler {
 public:
  void offer(const TextPair& pair) {
    if (std::max(pair.source.size(), pair.target.size()) > max_sampled_line) return;
    const uint64_t hash = XXH3_64bits(pair.source.data(), pair.source.size());
    if (hash >= ceiling_ || !kept_.try_emplace(hash, pair).second) return;
    bytes_ += bytes_of(pair);
    while (kept_.size() > max_sample_pairs || bytes_ > max_sample_bytes) {
      const auto highest = kept_.extract(std::prev(kept_.end()));
      ceiling_ = highest.key();
      bytes_ -= bytes_of(highest.mapped());
    }
  }

  std::vector<TextPair> take() {
    std::vector<TextPair> pairs;
    pairs.reserve(kept_.size());
    for (auto& [hash, pair] : kept_) pairs.push_back(std::move(pair));
    return pairs;
  }

 private:
  std::map<uint64_t, TextPair> kept_;
  uint64_t ceiling_ = UINT64_MAX;
  size_t bytes_ = 0;
};

void check_rereadable(const fs::path& path) {
  std::error_code reported_on_opening;
  if (fs::is_other(path, reported_on_opening)) {
    throw BadInput("{} is a pipe or a device, but training text is read twice; name a file (.gz will do)",
                   path.string());
  }
}

}  // namespace

PairSurvey::PairSurvey(const ParallelText& text) {
  const Stopwatch stopwatch;
  Sampler sampler;
  for (const PairFiles& files : text.corpora) {
    check_rereadable(files.source);
    check_rereadable(files.target);
    PairReader reader(files, text.encoding);
    const int64_t before = pairs;
    for (TextPair pair; reader.next(pair);) {
      if (is_blank(pair.source) || is_blank(pair.target)) continue;
      bytes += static_cast<int64_t>(bytes_of(pair));
      sampler.offer(pair);
      if (++pairs % 100'000 == 0 && stopwatch.seconds() > 2)
        show_status(fmt::format("Reading: {} pairs so far", format_count(pairs)));
    }
    if (pairs == before) {
      throw BadInput("{} and {} have no pair to learn from: in every line, one side is empty",
                     files.source.string(), files.target.string());
    }
    hashes.push_back(reader.hash());
  }
  clear_status();
  sample = sampler.take();
}

std::vector<TextPair> PairSurvey::hold_out(std::optional<int64_t> count) {
  constexpr int64_t too_few = 10;
  const int64_t share = std::min<int64_t>(std::ssize(sample) / 20, 1000);
  const int64_t taken = count.value_or(share < too_few ? 0 : share);
  if (taken > 0 && taken >= std::ssize(sample)) {
    throw BadInput("cannot hold {} pairs out for validation: at most {} can be spared", format_count(taken),
                   format_count(std::max<int64_t>(0, std::ssize(sample) - 1)));
  }
  std::vector<TextPair> held(sample.begin(), sample.begin() + taken);
  sample.erase(sample.begin(), sample.begin() + taken);
  return held;
}

}  // namespace headroom::data
