// Operands laid out for tile_product. The unit is the 32-bit word: one float, or two bf16 that are neighbours
// along the reduction axis. That axis is padded with zeros to a multiple of `depth_step`.

constexpr int64_t panel_width = 64;
constexpr int64_t depth_step = 32;
template <class T>
constexpr int64_t per_word = 4 / sizeof(T);

template <class T>
struct Matrix {
  const T* data;
  int64_t stride;
  bool transposed = false;

  [[nodiscard]] Matrix from(int64_t row, int64_t column) const {
    return {data + (transposed ? column * stride + row : row * stride + column), stride, transposed};
  }
  [[nodiscard]] Matrix t() const { return {data, stride, !transposed}; }
};

#if HWY_TARGET != HWY_SCALAR
// A vector whose 128-bit blocks come from rows that are `step` bytes apart.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, const char* source, int64_t step) {
  constexpr int64_t blocks = hn::MaxLanes(Tag()) / 4;
  if constexpr (blocks == 1) {
    return hn::LoadU(tag, reinterpret_cast<const float*>(source));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, source + blocks / 2 * step, step),
                       load_blocks(half, source, step));
  }
}

// `lanes` rows of four words become four rows of `lanes`.
HWY_INLINE void transpose_strip(const char* source, int64_t source_step, char* destination, int64_t step) {
  const FloatTag tag;
  const auto row = [&](int i) HEADROOM_INLINED {
    return load_blocks(tag, source + i * source_step, 4 * source_step);
  };
  const auto r0 = row(0), r1 = row(1), r2 = row(2), r3 = row(3);
  const auto low02 = hn::InterleaveLower(tag, r0, r2), low13 = hn::InterleaveLower(tag, r1, r3);
  const auto high02 = hn::InterleaveUpper(tag, r0, r2), high13 = hn::InterleaveUpper(tag, r1, r3);
  store(hn::InterleaveLower(tag, low02, low13), reinterpret_cast<float*>(destination));
  store(hn::InterleaveUpper(tag, low02, low13), reinterpret_cast<float*>(destination + step));
  store(hn::InterleaveLower(tag, high02, high13), reinterpret_cast<float*>(destination + 2 * step));
  store(hn::InterleaveUpper(tag, high02, high13), reinterpret_cast<float*>(destination + 3 * step));
}
#endif

// Transposes `rows` x `words` words. Strides count elements of T.
template <class T>
void transpose_words(const T* source, int64_t source_stride, int64_t rows, int64_t words, T* destination,
                     int64_t stride) {
  const auto* from = reinterpret_cast<const char*>(source);
  auto* to = reinterpret_cast<char*>(destination);
  const int64_t from_step = source_stride * sizeof(T);
  const int64_t to_step = stride * sizeof(T);
  int64_t whole_rows = 0;
  const int64_t whole_words = words / 4 * 4;
#if HWY_TARGET != HWY_SCALAR
  for (; whole_rows + lanes <= rows; whole_rows += lanes) {
    for (int64_t w = 0; w < whole_words; w += 4) {
      transpose_strip(from + whole_rows * from_step + 4 * w, from_step, to + w * to_step + 4 * whole_rows,
                      to_step);
    }
  }
#endif
  for (int64_t row = whole_words == words ? whole_rows : 0; row < rows; ++row) {
    for (int64_t w = row < whole_rows ? whole_words : 0; w < words; ++w) {
      std::memcpy(to + w * to_step + 4 * row, from + row * from_step + 4 * w, 4);
    }
  }
}

// Makes `count` words from a row and, in bf16, the row after it, if there is one.
HWY_INLINE void make_words(const float* row, const float* /*next*/, int64_t count, float* words) {
  along(count, [=](auto at) HEADROOM_INLINED { at.set(words, at.get(row)); });
}

HWY_INLINE void make_words(const Bf16* row, const Bf16* next, int64_t count, Bf16* words) {
  along(count, [=](auto at) HEADROOM_INLINED {
    const Words high = next == nullptr ? Words(0) : bits_of(at.get(next));
    at.set(reinterpret_cast<float*>(words), from_bits(high + (bits_of(at.get(row)) >> 16)));
  });
}

// A product's right operand [depth, width], as panels of [words, panel_width].
template <class T>
class Panels {
 public:
  void pack(Matrix<T> b, int64_t depth, int64_t width) {
    panel_size_ = round_up(depth, depth_step) * panel_width;
    const int64_t panels = divide_up(width, panel_width);
    data_ = scratch_.get<T>(panels * panel_size_);
    const int64_t whole_words = depth / per_word<T>;
    for (int64_t p = 0; p < panels; ++p) {
      const int64_t filled = (p + 1) * panel_width <= width ? whole_words * line : 0;
      std::memset(panel(p) + filled, 0, (panel_size_ - filled) * sizeof(T));
    }
    if (b.transposed) {
      pack_columns(b, depth, width);
    } else {
      pack_rows(b, depth, width);
    }
  }

  // c[rows, width] (+)= a[rows, depth] times the first `depth` rows and `width` columns. It reads `a` up to
  // the padded depth, and writes `c` up to a multiple of 16 columns.
  void multiply(Matrix<T> a, int64_t rows, int64_t depth, int64_t width, float* c, int64_t c_stride,
                bool add) const {
    for (int64_t column = 0; column < width; column += panel_width) {
      const Tile tile{.m = rows,
                      .n = std::min(panel_width, round_up(width - column, 16)),
                      .k = round_up(depth, depth_step),
                      .a_stride = a.stride,
                      .b_stride = panel_width,
                      .c_stride = c_stride,
                      .add = add};
      tile_product(tile, a.data, panel(column / panel_width), c + column);
    }
  }

  [[nodiscard]] T* panel(int64_t index) const { return data_ + index * panel_size_; }
  static constexpr int64_t line = panel_width * per_word<T>;  // elements in a panel's row of words

 private:
  static constexpr int64_t rows_ahead = 12;

  // Each row is in another page, where the hardware's prefetcher does not follow.
  static HWY_INLINE void prefetch_words(const T* row, int64_t stride) {
    for (int64_t i = 0; i < per_word<T>; ++i) {
      for (int64_t j = 0; j < panel_width; j += 16 * per_word<T>) __builtin_prefetch(row + i * stride + j);
    }
  }

  void pack_rows(Matrix<T> b, int64_t depth, int64_t width) {
    for (int64_t k = 0; k < depth; k += per_word<T>) {
      for (int64_t column = 0; column < width; column += panel_width) {
        const T* row = b.from(k, column).data;
        if (k + rows_ahead + per_word<T> <= depth) prefetch_words(row + rows_ahead * b.stride, b.stride);
        make_words(row, k + 1 < depth ? row + b.stride : nullptr, std::min(panel_width, width - column),
                   panel(column / panel_width) + k * panel_width);
      }
    }
  }

  void pack_columns(Matrix<T> b, int64_t depth, int64_t width) {
    for (int64_t column = 0; column < width; column += panel_width) {
      const int64_t count = std::min(panel_width, width - column);
      T* words = panel(column / panel_width);
      transpose_words(b.from(0, column).data, b.stride, count, depth / per_word<T>, words, line);
      for (int64_t j = 0; j < count && depth % per_word<T> != 0; ++j) {
        words[(depth - 1) * panel_width + 2 * j] = *b.from(depth - 1, column + j).data;
      }
    }
  }

  Scratch scratch_;
  T* data_ = nullptr;
  int64_t panel_size_ = 0;
};

// Copies a product's left operand [rows, depth] into row-major order, with its padding.
template <class T>
Matrix<T> pack_left(Matrix<T> a, int64_t rows, int64_t depth, T* destination, int64_t stride) {
  if (a.transposed) {
    thread_local Panels<T> words;
    for (int64_t k = 0; k < depth; k += depth_step) {
      words.pack(a.from(0, k).t(), std::min(depth_step, depth - k), rows);
      for (int64_t row = 0; row < rows; row += panel_width) {
        transpose_words(words.panel(row / panel_width), Panels<T>::line, depth_step / per_word<T>,
                        std::min(panel_width, rows - row), destination + row * stride + k, stride);
      }
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      T* padding = std::copy_n(a.from(row, 0).data, depth, destination + row * stride);
      std::fill_n(padding, round_up(depth, depth_step) - depth, T{});
    }
  }
  return {destination, stride};
}
