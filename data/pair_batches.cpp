#include "data/pair_batches.h"

#include <algorithm>
#include <cmath>

#include "runtime/error.h"
#include "runtime/random.h"

namespace headroom::data {
namespace {

constexpr int64_t mark_spacing = 64;
constexpr size_t passes_kept = 3;

}  // namespace

// A pair's place in a stream.
struct PairBatches::Cursor {
  int64_t position;  // how many pairs come before it
  int64_t start;     // their length
};

PairBatches::PairBatches(const ParallelCorpus& corpus, BatchSpec spec)
    : corpus_(corpus), spec_(std::move(spec)), marks_(corpus.parts().size()) {
  const std::vector<double>& weights = spec_.weights;
  if (!weights.empty() && weights.size() != corpus.parts().size()) {
    throw BadInput("there are {} weights for {} corpora; give one for each", weights.size(),
                   corpus.parts().size());
  }
  double total = 0;
  for (const ParallelCorpus::Part& part : corpus.parts()) {
    const auto pairs = static_cast<double>(part.pairs);
    const double weight = weights.empty() ? pairs : weights[sources_.size()];
    if (!(weight >= 0 && weight <= 1e15)) throw BadInput("a corpus cannot have the weight {}", weight);
    const int64_t length = spec_.counts_pairs ? part.pairs : part.target_tokens;
    sources_.push_back({part, length, weight * static_cast<double>(length) / pairs});
    total += sources_.back().rate;
  }
  if (total == 0) throw BadInput("every corpus has the weight 0");
  for (Source& source : sources_) source.rate = source.rate / total * static_cast<double>(spec_.size);
}

double PairBatches::updates_per_epoch() const {
  int64_t length = 0;
  for (const Source& source : sources_) length += source.rate > 0 ? source.length : 0;
  return static_cast<double>(length) / static_cast<double>(spec_.size);
}

int64_t PairBatches::pair_at(size_t source, int64_t position) const {
  const ParallelCorpus::Part& part = sources_[source].part;
  const uint64_t key = random_bits(spec_.seed, Stream::order, source, position / part.pairs);
  return part.first + permute(position % part.pairs, part.pairs, key);
}

int64_t PairBatches::length_of(int64_t pair) const {
  return spec_.counts_pairs ? 1 : corpus_.lengths(pair).target + 1;
}

// The first pair that starts at `offset` or later.
PairBatches::Cursor PairBatches::seek(size_t source, int64_t offset) const {
  const int64_t pairs = sources_[source].part.pairs;
  const int64_t pass = offset / sources_[source].length;
  const auto advance = [&](Cursor& cursor) { cursor.start += length_of(pair_at(source, cursor.position++)); };

  const std::scoped_lock lock(mutex_);
  auto& passes = marks_[source];
  if (!passes.contains(pass) && passes.size() == passes_kept) passes.erase(passes.begin());
  std::vector<int64_t>& marks = passes.try_emplace(pass, 1, pass * sources_[source].length).first->second;
  const auto mark = [&](int64_t i) { return Cursor{pass * pairs + i * mark_spacing, marks[i]}; };
  while (marks.back() < offset && std::ssize(marks) * mark_spacing < pairs) {
    Cursor next = mark(std::ssize(marks) - 1);
    for (int64_t i = 0; i < mark_spacing; ++i) advance(next);
    marks.push_back(next.start);
  }
  Cursor cursor = mark(std::ranges::upper_bound(marks, offset) - marks.begin() - 1);
  while (cursor.start < offset) advance(cursor);
  return cursor;
}

std::vector<int64_t> PairBatches::pairs(int64_t update) const {
  const auto border = [&](size_t source, int64_t updates) {
    return seek(source, std::llround(sources_[source].rate * static_cast<double>(updates))).position;
  };
  std::vector<int64_t> pairs;
  for (size_t source = 0; source < sources_.size(); ++source) {
    const int64_t end = border(source, update + 1);
    for (int64_t at = border(source, update); at < end; ++at) pairs.push_back(pair_at(source, at));
  }
  if (pairs.empty()) {  // the budget is less than a sentence, so the update takes the next one early
    const size_t source = std::ranges::max_element(sources_, {}, &Source::rate) - sources_.begin();
    pairs.push_back(pair_at(source, border(source, update)));
  }
  return pairs;
}

}  // namespace headroom::data
