#include "decode/search.h"

#include <numeric>

#include "decode/candidates.h"
#include "runtime/random.h"

namespace headroom::decode {
namespace {

using ops::Packing;
using ops::Tensor;

Tensor row_numbers(std::span<const int32_t> rows, at::Device device) {
  return ops::send(ops::int_tensor(rows).to(at::kLong), device);
}

// `active` numbers the beams that have live hypotheses, whose new tokens are at `place`.
nn::DecoderStep make_step(const std::vector<Beam>& beams, const std::vector<int64_t>& active, int32_t place,
                          const Packing& sources, const Tensor& cache) {
  std::vector<int32_t> ids, starts, new_rows, ends, source_starts, source_ends;
  std::vector<Packing::Sequence> groups;
  for (const int64_t i : active) {
    for (const Hypothesis& hypothesis : beams[i].hypotheses()) {
      if (hypothesis.finished) continue;
      ids.push_back(hypothesis.tokens.back());
      starts.push_back(beams[i].first_row(hypothesis.slot));
      new_rows.push_back(starts.back() + place);
      ends.push_back(new_rows.back() + 1);
    }
    groups.push_back({.length = beams[i].live()});
    source_starts.push_back(sources.host_offsets[i]);
    source_ends.push_back(sources.host_offsets[i + 1]);
  }
  const at::Device device = cache.device();
  const std::vector<Packing::Sequence> tokens(ids.size(), {.length = 1, .first_place = place});
  return {.ids = ops::send(ops::int_tensor(ids), device),
          .tokens = Packing::of(tokens).to(device),
          .new_rows = row_numbers(new_rows, device),
          .histories = Packing::scattered(starts, ends, cache.size(1)).to(device),
          .beams = Packing::of(groups).to(device),
          .sources = Packing::scattered(source_starts, source_ends, sources.rows()).to(device)};
}

std::vector<double> chances(const Draws& draws, const std::vector<int64_t>& active, int64_t place) {
  std::vector<double> values;
  values.reserve(active.size());
  for (const int64_t i : active)
    values.push_back(to_unit(random_bits(draws.seeds[i], Stream::sampling, place)));
  return values;
}

void copy_rows(const Tensor& cache, const RowCopies& copies) {
  if (copies.from.empty()) return;
  const Tensor from = row_numbers(copies.from, cache.device()), to = row_numbers(copies.to, cache.device());
  for (const Tensor& layer : cache.unbind()) layer.index_copy_(0, to, layer.index_select(0, from));
}

}  // namespace

std::vector<std::vector<Hypothesis>> search(const SourcedDecoder& decoder, const SearchSettings& settings,
                                            const std::optional<Draws>& draws) {
  const Packing& sources = decoder.sources;
  std::vector<Beam> beams;
  int64_t rows = 0;
  for (int64_t i = 0; i < sources.count(); ++i)
    rows += beams.emplace_back(settings, sources.end(i) - sources.host_offsets[i], rows).rows();
  const Tensor cache = decoder.make_cache(rows);

  std::vector<int64_t> active(beams.size());
  std::iota(active.begin(), active.end(), 0);
  for (int32_t place = 0; !active.empty(); ++place) {
    const Tensor logits = decoder.next_logits(make_step(beams, active, place, sources, cache), cache);
    const bool may_end = place >= settings.min_length;
    const std::vector<Continuation> candidates =
        draws ? drawn(logits, draws->sampling, chances(*draws, active, place), may_end)
              : likeliest(decoder.kernels, logits, settings.beam, may_end);

    const size_t each = candidates.size() / logits.size(0);
    RowCopies copies;
    size_t used = 0;
    for (const int64_t i : active) {
      const size_t count = each * beams[i].live();
      beams[i].advance(std::span(candidates).subspan(std::exchange(used, used + count), count), copies);
    }
    copy_rows(cache, copies);
    std::erase_if(active, [&](int64_t i) { return beams[i].live() == 0; });
  }

  std::vector<std::vector<Hypothesis>> results;
  results.reserve(beams.size());
  for (const Beam& beam : beams) {
    const auto& all = beam.hypotheses();
    results.emplace_back(all.begin(), all.begin() + std::min(settings.n_best, std::ssize(all)));
  }
  return results;
}

}  // namespace headroom::decode
