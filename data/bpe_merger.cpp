#include "data/bpe_merger.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "runtime/error.h"
#include "runtime/random.h"

namespace headroom::data {

BpeMerger::BpeMerger(const BpeFiles& files)
    : byte_ids_(files.byte_ids), slots_(std::bit_ceil(2 * files.merges.size() + 1)) {
  int32_t rank = 0;
  for (const auto [left, right, joined] : files.merges)
    slots_[find(left, right)] = {left, right, joined, rank++};
}

size_t BpeMerger::find(int32_t left, int32_t right) const {
  const size_t mask = slots_.size() - 1;
  size_t at = scramble((static_cast<uint64_t>(left) << 32) | static_cast<uint32_t>(right)) & mask;
  while (slots_[at].rank >= 0 && (slots_[at].left != left || slots_[at].right != right)) at = (at + 1) & mask;
  return at;
}

void BpeMerger::append(std::string_view word, Scratch& scratch, std::vector<int32_t>& ids) const {
  std::vector<Symbol>& symbols = scratch.symbols;
  std::vector<uint64_t>& queue = scratch.queue;
  const auto length = static_cast<int32_t>(word.size());
  symbols.resize(length);
  for (int32_t at = 0; at < length; ++at) {
    const auto byte = static_cast<uint8_t>(word[at]);
    if (byte_ids_[byte] < 0) throw BadInput("the model's vocabulary has no token for the byte {:#04x}", byte);
    symbols[at] = {.id = byte_ids_[byte], .previous = at - 1, .next = at + 1};
  }

  const auto merge_at = [&](int32_t at) {
    if (at < 0 || symbols[at].id < 0 || symbols[at].next == length) return Slot{};
    return slots_[find(symbols[at].id, symbols[symbols[at].next].id)];
  };
  const auto offer = [&](int32_t at) {
    const int32_t rank = merge_at(at).rank;
    if (rank < 0) return;
    queue.push_back((static_cast<uint64_t>(rank) << 32) | static_cast<uint32_t>(at));
    std::ranges::push_heap(queue, std::greater{});
  };

  for (int32_t at = 0; at < length; ++at) offer(at);
  while (!queue.empty()) {
    std::ranges::pop_heap(queue, std::greater{});
    const auto rank = static_cast<int32_t>(queue.back() >> 32);
    const auto at = static_cast<int32_t>(queue.back());
    queue.pop_back();
    const Slot merge = merge_at(at);
    if (merge.rank != rank) continue;  // an earlier merge changed one of the two
    Symbol& left = symbols[at];
    symbols[left.next].id = -1;
    left.id = merge.joined;
    left.next = symbols[left.next].next;
    if (left.next < length) symbols[left.next].previous = at;
    offer(left.previous);
    offer(at);
  }
  for (int32_t at = 0; at < length; at = symbols[at].next) ids.push_back(symbols[at].id);
}

}  // namespace headroom::data
