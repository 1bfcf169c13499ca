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

template <class T>
void adamw(const raw::AdamW& call) {
  parallel_parts(
      call.count / flat_step, flat_step, [&](int64_t /*part*/, int64_t begin, int64_t end) HWY_ATTR {
        const raw::AdamW a = call;  // a copy, which the stores below cannot alias
        if (!std::isfinite(*a.squared_norm))
          return std::fill(a.gradient + begin * flat_step, a.gradient + end * flat_step, 0.0F);
        const float factor = gradient_factor(a.step, *a.squared_norm);
        for (int64_t i = begin * flat_step; i < end * flat_step; i += lanes) {
          Floats weight = load(a.weights + i), moment1 = load(a.moment1 + i), moment2 = load(a.moment2 + i);
          adamw_update(a.step, load(a.gradient + i) * factor, weight, moment1, moment2);
          store(weight, a.weights + i);
          store(moment1, a.moment1 + i);
          store(moment2, a.moment2 + i);
          store(0.0F, a.gradient + i);
          if (a.copy != nullptr) store(weight, static_cast<T*>(a.copy) + i);
        }
      });
}
