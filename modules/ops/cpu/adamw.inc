constexpr int64_t flat_step = 64;  // the flat buffers' counts are multiples of it

void squared_norm(const raw::SquaredNorm& a, void* /*stream*/) {
  // Four distant streams keep more memory reads in flight than one.
  const int64_t quarter = a.count / 4;
  constexpr int64_t piece = 4096;  // summed in fp32; the pieces are summed in fp64
  const int64_t pieces = divide_up(quarter, piece);
  std::vector<double> sums(part_count(pieces, 4 * piece));
  parallel_parts(pieces, 4 * piece, [&](int64_t part, int64_t begin, int64_t end) HWY_ATTR {
    double total = 0;
    for (int64_t first = begin * piece; first < end * piece; first += piece) {
      Floats sum;
      for (const float* x = a.x + first; x < a.x + std::min(first + piece, quarter); x += lanes) {
        const Floats x0 = load(x), x1 = load(x + quarter), x2 = load(x + 2 * quarter),
                     x3 = load(x + 3 * quarter);
        sum = sum + (x0 * x0 + x1 * x1 + x2 * x2 + x3 * x3);
      }
      total += lane_sum(sum);
    }
    sums[part] = total;
  });
  for (const double sum : sums) *a.sum += static_cast<float>(sum);
}

// Updates one vector of weights, and the moments that it is given.
template <class T>
HWY_INLINE void adamw_vector(const raw::AdamW& a, int64_t i, float factor, Floats& moment1, Floats& moment2) {
  Floats weight = load(a.weights + i);
  adamw_update(a.step, load(a.gradient + i) * factor, weight, moment1, moment2);
  store(weight, a.weights + i);
  store(0.0F, a.gradient + i);
  if (a.copy != nullptr) store(weight, static_cast<T*>(a.copy) + i);
}

using CodeTag = hn::Rebind<uint8_t, FloatTag>;
using IntTag = hn::Rebind<int32_t, FloatTag>;

HWY_INLINE Floats load_codes(const uint8_t* source) {
  return hn::ConvertTo(FloatTag(), hn::PromoteTo(IntTag(), hn::LoadU(CodeTag(), source)));
}
HWY_INLINE void store_codes(Floats x, uint8_t* destination) {
  hn::StoreU(hn::DemoteTo(CodeTag(), hn::ConvertTo(IntTag(), x.v)), CodeTag(), destination);
}

template <class T>
HWY_INLINE void adamw_packed_block(const raw::AdamW& a, int64_t block, float factor) {
  static_assert(flat_step == raw::PackedMoments::block);
  uint8_t* ratios = a.packed.ratios + block * flat_step;
  uint8_t* levels = a.packed.levels + block * flat_step;
  float steps[2] = {a.packed.steps[2 * block], a.packed.steps[2 * block + 1]};
  Floats ratio[flat_step / lanes], level[flat_step / lanes], top_ratio, top_level;
#pragma GCC unroll 4
  for (int64_t i = 0; i < flat_step; i += lanes) {
    Floats moment1, moment2;
    expand({load_codes(ratios + i), load_codes(levels + i)}, steps, moment1, moment2);
    adamw_vector<T>(a, block * flat_step + i, factor, moment1, moment2);
    const RatioAndLevel x = compand(moment1, moment2);
    top_ratio = larger(top_ratio, absolute(ratio[i / lanes] = x.ratio));
    top_level = larger(top_level, level[i / lanes] = x.level);
  }
  a.packed.steps[2 * block] = steps[0] = lane_max(top_ratio) * (1 / largest_ratio);
  a.packed.steps[2 * block + 1] = steps[1] = lane_max(top_level) * (1 / largest_level);
#pragma GCC unroll 4
  for (int64_t i = 0; i < flat_step; i += lanes) {
    const RatioAndLevel codes =
        to_codes({ratio[i / lanes], level[i / lanes]}, steps, a.packed.key, block, hn::Iota(FloatTag(), i));
    store_codes(codes.ratio, ratios + i);
    store_codes(codes.level, levels + i);
  }
}

template <class T>
void adamw(const raw::AdamW& call) {
  parallel_parts(call.count / flat_step, flat_step,
                 [&](int64_t /*part*/, int64_t begin, int64_t end) HWY_ATTR {
                   const raw::AdamW a = call;  // a copy, which the stores below cannot alias
                   if (!std::isfinite(*a.squared_norm))
                     return std::fill(a.gradient + begin * flat_step, a.gradient + end * flat_step, 0.0F);
                   const float factor = gradient_factor(a.step, *a.squared_norm);
                   if (a.moment1 == nullptr) {
                     for (int64_t block = begin; block < end; ++block)
                       adamw_packed_block<T>(a, block, factor);
                     return;
                   }
                   for (int64_t i = begin * flat_step; i < end * flat_step; i += lanes) {
                     Floats moment1 = load(a.moment1 + i), moment2 = load(a.moment2 + i);
                     adamw_vector<T>(a, i, factor, moment1, moment2);
                     store(moment1, a.moment1 + i);
                     store(moment2, a.moment2 + i);
                   }
                 });
}
