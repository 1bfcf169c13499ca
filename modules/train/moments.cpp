#include "train/moments.h"

namespace headroom::train {
namespace {

constexpr int64_t block = ops::PackedMoments::block;
static_assert(ops::row_padding % block == 0, "no block may span two parameters");

// Zeros, which stand for moments of zero.
ops::PackedMoments make_packed(const ops::Tensor& like, int64_t count) {
  const auto bytes = like.options().dtype(at::kByte);
  return {like.new_zeros({count}, bytes), like.new_zeros({count}, bytes), like.new_zeros({count / block, 2})};
}

}  // namespace

Moments::Moments(const ops::Parameters& parameters, bool packed) : parameters_(parameters) {
  const ops::Tensor& gradient = parameters.flat().gradient;
  if (packed) {
    packed_ = make_packed(gradient, gradient.numel());
  } else {
    moment1_ = gradient.new_zeros(gradient.sizes());
    moment2_ = gradient.new_zeros(gradient.sizes());
  }
}

void Moments::fill(ops::AdamWCall& call, int64_t begin, int64_t end) const {
  if (packed()) {
    const ops::PackedMoments part = packed_.slice(begin, end);
    std::tie(call.moment1, call.moment2, call.steps) = std::tie(part.ratios, part.levels, part.steps);
  } else {
    call.moment1 = moment1_.slice(0, begin, end);
    call.moment2 = moment2_.slice(0, begin, end);
  }
}

void Moments::change_first(const Entry& entry, uint32_t key,
                           const std::function<void(const ops::Tensor&)>& change) const {
  if (!packed()) return change(ops::Parameters::view(moment1_, entry));
  const ops::PackedMoments part = packed_.slice(entry.offset, entry.offset + entry.size());
  const ops::Tensor first = part.unpack().first;
  change(ops::Parameters::view(first, {.spec = entry.spec}));
  part.pack(first, first.square(), key);
}

std::map<std::string, ops::Tensor> Moments::tensors_of(const Entry& entry) const {
  const std::string& name = entry.spec.name;
  if (!packed()) {
    return {{name + ".moment1", ops::Parameters::view(moment1_, entry)},
            {name + ".moment2", ops::Parameters::view(moment2_, entry)}};
  }
  const ops::PackedMoments part = packed_.slice(entry.offset, entry.offset + entry.size());
  return {{name + ".ratios", part.ratios}, {name + ".levels", part.levels}, {name + ".steps", part.steps}};
}

std::map<std::string, ops::Tensor> Moments::tensors() const {
  std::map<std::string, ops::Tensor> tensors;
  for (const Entry& entry : parameters_.entries()) {
    if (entry.rate > 0) tensors.merge(tensors_of(entry));
  }
  return tensors;
}

void Moments::load(const formats::TensorFiles& file) const {
  constexpr int64_t piece = 1 << 17;  // bounds the temporaries
  for (const Entry& entry : parameters_.entries()) {
    if (entry.rate == 0) continue;
    if (file.contains(entry.spec.name + ".steps") == packed()) {
      for (const auto& [name, tensor] : tensors_of(entry)) file.read(name, tensor);
      continue;
    }
    for (int64_t first = 0; first < entry.size(); first += piece)
      load_converted(file, entry, first, std::min(piece, entry.size() - first));
  }
}

void Moments::load_converted(const formats::TensorFiles& file, const Entry& entry, int64_t first,
                             int64_t count) const {
  const std::string& name = entry.spec.name;
  const ops::Tensor& like = parameters_.flat().gradient;
  const int64_t begin = entry.offset + first;
  if (packed()) {
    const int64_t stored = std::min(count, entry.parameter.value.numel() - first);  // the rest is padding
    if (stored <= 0) return;
    const ops::Tensor moment1 = like.new_zeros({count}), moment2 = like.new_zeros({count});
    file.read_part(name + ".moment1", first, moment1.narrow(0, 0, stored));
    file.read_part(name + ".moment2", first, moment2.narrow(0, 0, stored));
    return packed_.slice(begin, begin + count).pack(moment1, moment2, static_cast<uint32_t>(begin));
  }
  const ops::PackedMoments stored = make_packed(like, count);
  file.read_part(name + ".ratios", first, stored.ratios);
  file.read_part(name + ".levels", first, stored.levels);
  file.read_part(name + ".steps", 2 * first / block, stored.steps);
  const auto [moment1, moment2] = stored.unpack();
  moment1_.narrow(0, begin, count).copy_(moment1);
  moment2_.narrow(0, begin, count).copy_(moment2);
}

}  // namespace headroom::train
