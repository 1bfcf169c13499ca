void embedding(const raw::Embedding& a, void* /*stream*/) {
  for_each_row(a.count, a.width, [&](int64_t row) HWY_ATTR {
    const float* token = a.tokens + a.ids[row] * a.width;
    const float* position = a.positions + a.places[row] * a.width;
    const RowDropout drop(a.dropout, row);
    along(a.width, [&](auto at) HEADROOM_INLINED {
      at.set(a.rows + row * a.width, drop(a.scale * at.get(token) + at.get(position), at.column));
    });
  });
}

// Tokens repeat, so threads share out the columns and not the rows.
void embedding_backward(const raw::Embedding& a, void* /*stream*/) {
  constexpr int64_t step = 64;
  parallel_parts(divide_up(a.width, step), step * a.count,
                 [&](int64_t /*part*/, int64_t begin, int64_t end) HWY_ATTR {
                   const int64_t left = begin * step;
                   for (int64_t row = 0; row < a.count; ++row) {
                     const RowDropout drop(a.dropout, row, left);
                     along(std::min(end * step, a.width) - left, [&](auto at) HEADROOM_INLINED {
                       const Floats gradient = drop(at.get(a.rows + row * a.width + left), at.column);
                       if (a.tokens != nullptr)
                         at.add(a.tokens + a.ids[row] * a.width + left, a.scale * gradient);
                       if (a.positions != nullptr)
                         at.add(a.positions + a.places[row] * a.width + left, gradient);
                     });
                   }
                 });
}
