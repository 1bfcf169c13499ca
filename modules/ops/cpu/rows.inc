// What the kernels that work a row at a time share.

// One row's dropout mask.
class RowDropout {
 public:
  RowDropout(const raw::Dropout& dropout, int64_t row, uint32_t first_column = 0)
      : active_(dropout.keys != nullptr),
        key_(active_ ? dropout_row(dropout.keys[row], dropout.site) : 0),
        first_column_(first_column),
        threshold_(dropout.threshold),
        scale_(dropout.scale) {}

  HWY_INLINE Floats operator()(Floats x, int64_t column) const {
    if (!active_) return x;
    const Words columns = Words(hn::Iota(WordTag(), 0)) + static_cast<uint32_t>(first_column_ + column);
    const auto dropped = hn::Lt(dropout_bits(key_, columns).v, Words(threshold_).v);
    return hn::IfThenZeroElse(hn::RebindMask(FloatTag(), dropped), (x * scale_).v);
  }

 private:
  bool active_;
  uint32_t key_, first_column_, threshold_;
  float scale_;
};

template <class T>
HWY_INLINE const T* row_of(const void* matrix, int64_t row, int64_t stride) {
  return matrix == nullptr ? nullptr : static_cast<const T*>(matrix) + row * stride;
}

template <class T>
HWY_INLINE T* row_of(void* matrix, int64_t row, int64_t stride) {
  return matrix == nullptr ? nullptr : static_cast<T*>(matrix) + row * stride;
}

template <class From, class To>
HWY_INLINE void convert_row(const From* source, To* destination, int64_t width, float scale = 1) {
  along(width, [=](auto at) HEADROOM_INLINED { at.set(destination, at.get(source) * scale); });
}

template <class A, class B>
HWY_INLINE float dot(const A* a, const B* b, int64_t width) {
  Floats sum;
  along(width, [&](auto at) HEADROOM_INLINED { sum = sum + at.get(a) * at.get(b); });
  return lane_sum(sum);
}

template <class Visit>
void for_each_row(int64_t rows, int64_t width, Visit visit) {
  parallel_parts(rows, width, [&](int64_t /*part*/, int64_t begin, int64_t end) HWY_ATTR {
    for (int64_t row = begin; row < end; ++row) visit(row);
  });
}

// Calls visit(row, sums), which adds into Count rows of `width` sums, and adds those into the totals that are
// not null. Each part of the rows has its own sums, so the result does not depend on the threads' timing.
template <size_t Count, class Visit>
void sum_over_rows(int64_t rows, int64_t width, const std::array<float*, Count>& totals, Visit visit) {
  const int64_t parts = part_count(rows, width);
  const int64_t stride = round_up(Count * width, 16);
  thread_local Scratch scratch;
  auto* sums = scratch.get<float>(parts * stride);
  parallel_parts(rows, width, [&](int64_t part, int64_t begin, int64_t end) HWY_ATTR {
    std::fill_n(sums + part * stride, stride, 0.0F);
    for (int64_t row = begin; row < end; ++row) visit(row, sums + part * stride);
  });
  for (size_t i = 0; i < Count; ++i) {
    for (int64_t part = 0; part < parts && totals[i] != nullptr; ++part) {
      along(width,
            [&](auto at) HEADROOM_INLINED { at.add(totals[i], at.get(sums + part * stride + i * width)); });
    }
  }
}

template <class T>
void column_sum(const raw::ColumnSum& a) {
  sum_over_rows<1>(a.rows, a.width, {a.sums}, [&](int64_t row, float* sums) HWY_ATTR {
    const T* x = row_of<T>(a.x, row, a.stride);
    along(a.width, [=](auto at) HEADROOM_INLINED { at.add(sums, at.get(x)); });
  });
}
