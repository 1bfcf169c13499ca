// Few vectors hold a value above the lowest that is kept so far, so the choice costs little beside the sum.
void likeliest_in_row(const raw::Likeliest& a, int64_t row) {
  const float* logits = a.logits + row * a.stride;
  float* best = a.logs + row * a.count;
  int64_t* columns = a.columns + row * a.count;
  std::fill_n(best, a.count, -infinity);
  std::fill_n(columns, a.count, 0);
  const int64_t last = a.count - 1;
  along(a.classes, [&](auto at) HEADROOM_INLINED {
    if (HWY_LIKELY(hn::AllFalse(FloatTag(), hn::Gt(at.get(logits).v, Floats(best[last]).v)))) return;
    for (int64_t j = at.column; j < at.column + at.count; ++j) {
      if (!(logits[j] > best[last])) continue;
      int64_t place = last;
      for (; place > 0 && logits[j] > best[place - 1]; --place) {
        best[place] = best[place - 1];
        columns[place] = columns[place - 1];
      }
      best[place] = logits[j];
      columns[place] = j;
    }
  });

  const float top = best[0];
  Floats sums;
  along(a.classes,
        [&](auto at) HEADROOM_INLINED { sums = sums + at.within(fast_exp(at.get(logits) - top), 0); });
  const float log_sum = std::log(lane_sum(sums));
  for (int64_t i = 0; i < a.count; ++i) best[i] = best[i] - top - log_sum;
}

void likeliest(const raw::Likeliest& a, void* /*stream*/) {
  for_each_row(a.rows, a.classes, [&](int64_t row) HWY_ATTR { likeliest_in_row(a, row); });
}
