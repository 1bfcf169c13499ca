#include "train/workload.h"

#include <cmath>

namespace headroom::train {
namespace {

constexpr int64_t streaming = 8 << 20;  // the pieces in which files are read and written

// How many parts of `size` make `whole`. Ragged ones are no whole number, and waste half a part.
double parts_of(double whole, int64_t size, bool ragged) {
  const double parts = whole / static_cast<double>(size);
  return ragged && parts > 1 ? parts + 0.5 : std::ceil(parts);
}

}  // namespace

Workload::Workload(const ops::Parameters& parameters, MemoryNeed need, UpdateSize update,
                   const Machine& machine, int64_t process, bool trains)
    : machine_(machine),
      need_(std::move(need)),
      update_(update),
      process_(process),
      trains_(trains),
      all_(parameters.flat_size()),
      trained_(trains ? parameters.trained_size() : 0) {
  const std::vector<int64_t> bounds = parameters.split(update.ranks);
  for (int rank = 0; rank < update.ranks && trains; ++rank)
    owned_ = std::max(owned_, bounds[rank + 1] - bounds[rank]);
  for (const auto& entry : parameters.entries()) {
    const ops::ParameterSpec& spec = entry.spec;
    if (spec.linear) {
      if (matrices_++ == 0) width_ = spec.shape[1];
      linear_ += entry.size();
      largest_linear_ = std::max(largest_linear_, entry.size());
      linear_trained_ += entry.rate > 0 ? entry.size() : 0;
      linear_adapted_ += entry.parameter.adapter != nullptr ? entry.size() : 0;
    } else if (spec.shape.size() == 2 && spec.shape[0] == need_.classes && !spec.adapter) {
      output_ = entry.size();
      output_trained_ = entry.rate > 0 ? output_ : 0;
    }
  }
}

MemoryParts Workload::memory(const Plan& plan) const {
  const bool narrow = machine_.type != at::kFloat, gpu = machine_.device.is_cuda();
  const int64_t tokens = std::max(plan.micro_batch, need_.longest_slot);
  const int64_t converted = narrow && !plan.copies ? 2 : 0;
  const int64_t logit_bytes = narrow ? 6 : 4;  // a logit and its gradient

  const int64_t loss = plan.loss_rows * ops::padded_rows(need_.classes) * logit_bytes + converted * output_;
  const int64_t layer = tokens * (need_.per_token - kept(ops::Recompute::none)) + converted * largest_linear_;
  const int64_t saving = streaming + (linear_adapted_ > 0 ? 4 * largest_linear_ : 0);
  const int64_t unpacking = plan.packed_moments ? 2 * need_.per_largest_matrix * largest_linear_ : 0;
  const int64_t alone =
      std::max({saving, unpacking, need_.decoding + converted * std::max(output_, largest_linear_)});
  const int64_t activations = tokens * kept(plan.recompute);
  int64_t working = std::max(activations + std::max(loss, layer), alone);
  // Allocators leave gaps. The reference kernels make temporaries, of a whole matrix in fp32 too.
  const bool reference = machine_.reference_kernels || (!gpu && machine_.type == at::kHalf);
  working += reference ? working + 4 * std::max(output_, largest_linear_) + 2 * streaming : working / 16;

  const int64_t moments =
      plan.packed_moments ? 2 * owned_ + 8 * owned_ / ops::raw::PackedMoments::block : 8 * owned_;
  const int64_t loaded = std::min(2 * update_.tokens, 3 * batches_a_load * tokens);
  return {.process = process_,
          .weights = 4 * all_,
          .copies = narrow && plan.copies ? 2 * all_ : 0,
          .gradients = 4 * trained_,
          .moments = moments + (trains_ ? need_.per_largest_matrix * largest_linear_ : 0),
          .activations = activations,
          .temporaries = working - activations,
          .batches = need_.loaded * (gpu ? tokens : loaded)};
}

Work Workload::work(const Plan& plan) const {
  // By Recompute: the share of a layer's products that is done again.
  constexpr std::array<double, 4> again{0, 0, 4.0 / 12, 7.0 / 12};
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double tokens = real(update_.tokens), element = real(at::elementSize(machine_.type));
  const double passes = parts_of(tokens, plan.micro_batch, update_.slot == 0);
  const double chunks = passes * parts_of(tokens / passes, plan.loss_rows, update_.slot == 0);
  const double learning = real(linear_trained_ + linear_adapted_);
  const double repeated = learning * again.at(static_cast<size_t>(plan.recompute));
  // Each use of a matrix: forward, for the input's gradient, and in recomputing.
  const double used = real(linear_) + learning + repeated;
  const double length = real(update_.slot > 0 ? update_.slot : std::min<int64_t>(need_.longest_slot, 32));

  // An adapter's thin products cost about a third of a whole one. Attention makes seven, at half the speed.
  const double multiplications = used + real(linear_trained_) + real(linear_adapted_) / 3 +
                                 real(2 * output_ + output_trained_) +
                                 14 * length * real(need_.attention_width);
  const double converted = element == 2 && !plan.copies ? 6 * (used + real(output_)) : 0;
  const double per_pass = element * used + 8 * real(linear_trained_) + converted;
  const double per_chunk = 2 * element * real(output_) + 8 * real(output_trained_);
  const double per_token =
      real(4 * need_.per_token + 2 * (kept(ops::Recompute::none) - kept(plan.recompute))) +
      (8 + 3 * element) * real(need_.classes);
  return {.multiplications = tokens * multiplications,
          .bytes = passes * per_pass + chunks * per_chunk + tokens * per_token + 36 * real(owned_),
          .calls = passes * real(8 * matrices_) + 5 * chunks};
}

}  // namespace headroom::train
