#include "decode/beam.h"

#include <algorithm>
#include <cmath>

#include "data/vocabulary.h"

namespace headroom::decode {
namespace {

int64_t length_of(const Hypothesis& hypothesis) { return std::ssize(hypothesis.tokens) - 1; }

}  // namespace

Beam::Beam(const SearchSettings& settings, int64_t source_length, int64_t first_row)
    : settings_(settings),
      limit_(settings.limit(source_length)),
      first_row_(first_row),
      hypotheses_{{.tokens = {data::start_id}}},
      held_(settings.beam) {}

double Beam::rank(double score, int64_t length) const {
  return score / std::pow(static_cast<double>(5 + length) / 6, settings_.length_penalty);
}

void Beam::advance(std::span<const Continuation> candidates, RowCopies& copies) {
  struct Choice {
    double rank;
    const Hypothesis* parent;
    const Continuation* next;  // null if the parent is finished
  };
  std::vector<Choice> choices;
  const size_t each = candidates.size() / live_;
  for (const Hypothesis& parent : hypotheses_) {
    if (parent.finished) {
      choices.push_back({rank(parent.score, length_of(parent)), &parent, nullptr});
      continue;
    }
    held_[parent.slot] = parent.tokens;
    for (const Continuation& next : candidates.first(each)) {
      if (std::isinf(next.log_probability)) continue;
      choices.push_back({rank(parent.score + next.log_probability, length_of(parent) + 1), &parent, &next});
    }
    candidates = candidates.subspan(each);
  }
  std::ranges::stable_sort(choices, std::greater(), &Choice::rank);
  choices.resize(std::min<size_t>(choices.size(), settings_.beam));

  std::vector<Hypothesis> children;
  for (const Choice& choice : choices) {
    Hypothesis& child = children.emplace_back(*choice.parent);
    if (choice.next == nullptr) continue;
    child.tokens.push_back(choice.next->token);
    child.score += choice.next->log_probability;
    child.finished = choice.next->token == data::end_id || length_of(child) == limit_;
  }
  hypotheses_ = std::move(children);
  live_ = decided() ? 0 : std::ranges::count(hypotheses_, false, &Hypothesis::finished);
  if (live_ > 0) assign_slots(copies);
}

// A score only falls, so at best it keeps its value up to the longest length.
bool Beam::decided() const {
  const Hypothesis& last_wanted = hypotheses_[std::min(settings_.n_best, std::ssize(hypotheses_)) - 1];
  const double bar = rank(last_wanted.score, length_of(last_wanted));
  return last_wanted.finished && std::ranges::all_of(hypotheses_, [&](const Hypothesis& other) {
           return other.finished || rank(other.score, limit_) < bar;
         });
}

void Beam::assign_slots(RowCopies& copies) {
  std::vector<bool> taken(held_.size());
  std::vector<Hypothesis*> moving;
  for (Hypothesis& hypothesis : hypotheses_) {
    if (hypothesis.finished) continue;
    if (taken[hypothesis.slot]) moving.push_back(&hypothesis);
    taken[hypothesis.slot] = true;
  }
  int64_t slot = 0;
  for (Hypothesis* hypothesis : moving) {
    while (taken[slot]) ++slot;
    taken[slot] = true;
    const std::vector<int32_t>& wanted = held_[hypothesis->slot];
    const auto same = static_cast<int32_t>(std::ranges::mismatch(wanted, held_[slot]).in1 - wanted.begin());
    for (int32_t place = same; place < std::ssize(wanted); ++place) {
      copies.from.push_back(first_row(hypothesis->slot) + place);
      copies.to.push_back(first_row(slot) + place);
    }
    hypothesis->slot = slot;
  }
}

}  // namespace headroom::decode
