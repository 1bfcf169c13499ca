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

Moments::Moments(const ops::Parameters& parameters, int64_t begin, int64_t end, bool packed)
    : parameters_(parameters), begin_(begin), end_(end) {
  const ops::Tensor& gradient = parameters.flat().gradient;
  if (packed) {
    packed_ = make_packed(gradient, end - begin);
  } else {
    moment1_ = gradient.new_zeros({end - begin});
    moment2_ = gradient.new_zeros({end - begin});
  }
}

ops::Tensor Moments::view(const ops::Tensor& moment, const Entry& entry) const {
  return ops::Parameters::view(moment, {.spec = entry.spec, .offset = entry.offset - begin_});
}

void Moments::fill(ops::AdamWCall& call, int64_t begin, int64_t end) const {
  if (packed()) {
    const ops::PackedMoments part = packed_part(begin, end);
    std::tie(call.moment1, call.moment2, call.steps) = std::tie(part.ratios, part.levels, part.steps);
  } else {
    call.moment1 = moment1_.slice(0, begin - begin_, end - begin_);
    call.moment2 = moment2_.slice(0, begin - begin_, end - begin_);
  }
}

void Moments::change_first(const Entry& entry, uint32_t key,
                           const std::function<void(const ops::Tensor&)>& change) const {
  if (!packed()) return change(view(moment1_, entry));
  const ops::PackedMoments part = packed_part(entry.offset, entry.offset + entry.size());
  const ops::Tensor first = part.unpack().first;
  change(ops::Parameters::view(first, {.spec = entry.spec}));
  part.pack(first, first.square(), key);
}

std::map<std::string, ops::Tensor> Moments::tensors_of(const Entry& entry) const {
  const std::string& name = entry.spec.name;
  const ops::Tensor& gradient = parameters_.flat().gradient;
  if (!packed()) {
    const auto part = [&](const ops::Tensor& moment) {
      return holds(entry) ? view(moment, entry) : ops::Parameters::view(gradient, entry);
    };
    return {{name + ".moment1", part(moment1_)}, {name + ".moment2", part(moment2_)}};
  }
  const ops::Tensor room = gradient.narrow(0, entry.offset, entry.size());
  const auto bytes = [&] { return room.view(at::kByte).narrow(0, 0, entry.size()); };
  const ops::PackedMoments part =
      holds(entry)
          ? packed_part(entry.offset, entry.offset + entry.size())
          : ops::PackedMoments{bytes(), bytes(), room.narrow(0, 0, 2 * entry.size() / block).view({-1, 2})};
  return {{name + ".ratios", part.ratios}, {name + ".levels", part.levels}, {name + ".steps", part.steps}};
}

void Moments::load(const formats::TensorFiles& file) const {
  constexpr int64_t piece = 1 << 17;  // bounds the temporaries
  for (const Entry& entry : parameters_.entries()) {
    if (!holds(entry)) continue;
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
    return packed_part(begin, begin + count).pack(moment1, moment2, static_cast<uint32_t>(begin));
  }
  const ops::PackedMoments stored = make_packed(like, count);
  file.read_part(name + ".ratios", first, stored.ratios);
  file.read_part(name + ".levels", first, stored.levels);
  file.read_part(name + ".steps", 2 * first / block, stored.steps);
  const auto [moment1, moment2] = stored.unpack();
  moment1_.narrow(0, begin - begin_, count).copy_(moment1);
  moment2_.narrow(0, begin - begin_, count).copy_(moment2);
}

}  // namespace headroom::train
