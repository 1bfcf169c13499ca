template <class T, class Logit>
void cross_entropy_row(const raw::CrossEntropy& a, int64_t row) {
  const Logit* logits = row_of<Logit>(a.logits, row, a.stride);
  T* gradient = row_of<T>(a.gradient, row, a.stride);
  const int64_t target = a.targets[row];
  if (target < 0) {
    a.losses[row] = 0;
    if (gradient != nullptr) std::fill_n(gradient, a.stride, T{});
    return;
  }

  Floats tops = -infinity, total;
  along(a.classes, [&](auto at) HEADROOM_INLINED {
    tops = larger(tops, at.within(at.get(logits), -infinity));
    total = total + at.get(logits);
  });
  const float top = lane_max(tops);

  thread_local Scratch scratch;
  auto* weights = scratch.get<float>(a.classes);
  Floats sums;
  along(a.classes, [&](auto at) HEADROOM_INLINED {
    const Floats weight = at.within(fast_exp(at.get(logits) - top), 0);
    at.set(weights, weight);
    sums = sums + weight;
  });
  const float sum = lane_sum(sums);
  const float spread = a.smoothing / static_cast<float>(a.classes);
  const float target_logit = lane_sum(Place<false>{target, 1}.get(logits));
  a.losses[row] = std::log(sum) + (top - (1 - a.smoothing) * target_logit - spread * lane_sum(total));
  if (gradient == nullptr) return;

  weights[target] -= (1 - a.smoothing) * sum;
  along(a.classes, [=, factor = a.scale / sum, shift = a.scale * spread](auto at)
                       HEADROOM_INLINED { at.set(gradient, at.get(weights) * factor - shift); });
  std::fill(gradient + a.classes, gradient + a.stride, T{});
}

template <class T>
void cross_entropy(const raw::CrossEntropy& a) {
  for_each_row(a.rows, a.classes, [&](int64_t row) HWY_ATTR {
    if (a.logits_type == Scalar::f32) return cross_entropy_row<T, float>(a, row);
    cross_entropy_row<T, T>(a, row);
  });
}
