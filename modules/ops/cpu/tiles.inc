// The product of two packed operands, a tile of registers at a time.

// Where a product goes: data = row_scales * product + addend.
struct Output {
  void* data;
  int64_t stride;
  bool narrow = false;            // it is bf16
  const float* addend = nullptr;  // may be `data`
  int64_t addend_stride = 0;      // 0 for a bias
  const float* row_scales = nullptr;

  template <class T>
  static Output of(T* data, int64_t stride) {
    return {data, stride, std::is_same_v<T, Bf16>};
  }
  [[nodiscard]] Output plus(const float* other, int64_t other_stride) const {
    return {data, stride, narrow, other, other_stride, row_scales};
  }
  [[nodiscard]] HWY_INLINE Output from(int64_t row, int64_t column) const {
    return {static_cast<char*>(data) + (row * stride + column) * (narrow ? 2 : 4),
            stride,
            narrow,
            addend == nullptr ? nullptr : addend + row * addend_stride + column,
            addend_stride,
            row_scales == nullptr ? nullptr : row_scales + row};
  }

  template <class T, class At>
  HWY_INLINE void write(int64_t row, At at, Floats sum) const {
    if (row_scales != nullptr) sum = sum * row_scales[row];
    if (addend != nullptr) sum = sum + at.get(addend + row * addend_stride);
    at.set(static_cast<T*>(data) + row * stride, sum);
  }

  HWY_NOINLINE void write_rows(const float* sums, int64_t sums_stride, int64_t rows, int64_t width) const {
    const Output out = *this;  // a copy, which the stores cannot alias
    for (int64_t row = 0; row < rows; ++row) {
      along(width, [&](auto at) HEADROOM_INLINED {
        const Floats sum = load(sums + row * sums_stride + at.column);
        out.narrow ? out.write<Bf16>(row, at, sum) : out.write<float>(row, at, sum);
      });
    }
  }

  HWY_INLINE void prefetch(int64_t rows, int64_t width) const {
    const int64_t size = narrow ? 2 : 4;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t j = 0; j < width * size; j += cache_line)
        __builtin_prefetch(static_cast<char*>(data) + row * stride * size + j, 1);
    }
  }
};

// Rows of memory that the next product will read, fetched into the L2 cache during this one.
struct Upcoming {
  const char* row = nullptr;
  int64_t stride = 0, bytes = 0, rows = 0;
  int64_t done = 0;  // of the current row

  [[nodiscard]] int64_t lines() const { return rows * divide_up(bytes, cache_line); }

  HWY_INLINE void fetch(int64_t count) {
    for (; count > 0 && rows > 0; --count) {
      __builtin_prefetch(row + done, 0, 2);
      done += cache_line;
      if (done >= bytes) *this = {row + stride, stride, bytes, rows - 1};
    }
  }
};

struct Tile {
  const Packed &a, &b;
  int64_t row, column, rows, width, words;
  Output out;  // from the tile's corner
};

template <class Format, bool Native, int Rows, int Vectors>
struct TileKernel {
  // Of Highway's own types, since a constructor's loop would keep an array in memory.
  using Sums = decltype(Format::Sum::v)[Rows][Vectors];
  using Totals = hn::Vec<FloatTag>[Rows][Vectors];

  static HWY_NOINLINE void run(const Tile& tile) {
    const char* a[Rows];
    unrolled<Rows>([&](int i) HEADROOM_INLINED { a[i] = tile.a.line(row_at(tile, i)); });
    Totals totals;
    each([&](int i, int j) HEADROOM_INLINED { totals[i][j] = Floats().v; });
    if constexpr (Format::scaled) {
      constexpr int64_t block = scale_block / Format::per_word;
      for (int64_t first = 0; first < tile.words; first += block)
        add_block(tile, a, first, std::min(tile.words, first + block), totals);
    } else {
      add_words(tile, a, 0, tile.words, totals);
    }

    const Output out = tile.out;
    if (tile.width < Vectors * lanes) {
      float spilled[Rows][Vectors * lanes];
      each([&](int i, int j) HEADROOM_INLINED { store(totals[i][j], spilled[i] + j * lanes); });
      return tile.out.write_rows(spilled[0], Vectors * lanes, tile.rows, tile.width);
    }
    const auto write = [&, rows = tile.rows]<class T>(T /*type*/) HEADROOM_INLINED {
      each([&](int i, int j) HEADROOM_INLINED {
        if (i < rows) out.write<T>(i, Place<true>{j * lanes, lanes}, totals[i][j]);
      });
    };
    if (std::is_same_v<typename Format::Source, Bf16> && out.narrow) return write(Bf16{});
    write(0.0F);
  }

 private:
  // Rows past the end repeat the last.
  static HWY_INLINE int64_t row_at(const Tile& tile, int64_t i) {
    return tile.row + std::min(i, tile.rows - 1);
  }

  template <class Visit>
  static HWY_INLINE void each(Visit visit) {
    unrolled<Rows>([&](int i)
                       HEADROOM_INLINED { unrolled<Vectors>([&](int j) HEADROOM_INLINED { visit(i, j); }); });
  }

  static HWY_INLINE void add_words(const Tile& tile, const char* const (&a)[Rows], int64_t first, int64_t end,
                                   Sums& sums) {
    constexpr int64_t b_step = panel_width * word_bytes;
    const int64_t a_step = tile.a.step();
    const char* b = tile.b.line(tile.column) + first * b_step;
    for (int64_t at = first * a_step; at != end * a_step; at += a_step, b += b_step) {
      // A single row uses each of b's lines once, so it waits for memory unless they are asked for early.
      if constexpr (Rows == 1) __builtin_prefetch(b + 2048);
      hn::Vec<WordTag> right[Vectors];
      unrolled<Vectors>([&](int j) HEADROOM_INLINED { right[j] = load_words(b + j * lanes * word_bytes).v; });
      unrolled<Rows>([&](int i) HEADROOM_INLINED {
        uint32_t word = 0;
        std::memcpy(&word, a[i] + at, word_bytes);
        const Words left = word;
        unrolled<Vectors>([&](int j) HEADROOM_INLINED {
          sums[i][j] = Format::template dot<Native>(sums[i][j], left, right[j]).v;
        });
      });
    }
  }

  static HWY_INLINE void add_block(const Tile& tile, const char* const (&a)[Rows], int64_t first, int64_t end,
                                   Totals& totals) {
    const int64_t block = first * Format::per_word / scale_block;
    const int64_t column = block * tile.b.unit_stride + tile.column;
    Sums sums;
    each([&](int i, int j) HEADROOM_INLINED {
      sums[i][j] =
          (Format::left_offset == 0 ? Words(0)
                                    : load_words(tile.b.corrections + (column + j * lanes) * word_bytes))
              .v;
    });
    add_words(tile, a, first, end, sums);
    const float *row_units = tile.a.units + block * tile.a.unit_stride, *column_units = tile.b.units + column;
    each([&](int i, int j) HEADROOM_INLINED {
      const Floats sum = hn::ConvertTo(FloatTag(), hn::BitCast(IntTag(), sums[i][j]));
      totals[i][j] = (totals[i][j] + sum * load(column_units + j * lanes) * row_units[row_at(tile, i)]).v;
    });
  }
};

template <class Format, bool Native, int Rows, int Vectors>
HWY_INLINE void run_tile(const Tile& tile) {
  if constexpr (Vectors > 1) {
    if (tile.width <= (Vectors - 1) * lanes) return run_tile<Format, Native, Rows, Vectors - 1>(tile);
  }
  TileKernel<Format, Native, Rows, Vectors>::run(tile);
}

struct Product {
  Packed a, b;
  int64_t rows, depth, width;
  Output out;
  Upcoming upcoming = {};
};

template <class Format, bool Native>
void multiply_tiles(Product product) {
  constexpr int tall = tile_vectors == 4 ? 8 : 6, usual = 6, low = 3;
  constexpr int64_t long_tile = 48;  // words; time enough to fetch from memory
  const int64_t words = divide_up(product.depth, Format::per_word);
  // A narrow tile needs more rows to keep as many sums in flight.
  const int64_t height = product.width <= 2 * lanes ? tall : usual;
  const int64_t tiles = divide_up(product.rows, height) * divide_up(product.width, panel_width);
  const int64_t lines = product.upcoming.rows > 0 ? divide_up(product.upcoming.lines(), tiles) : 0;
  for (int64_t row = 0; row < product.rows; row += height) {
    const int64_t rows = std::min(height, product.rows - row);
    for (int64_t column = 0; column < product.width; column += panel_width) {
      const Tile tile{product.a, product.b,
                      row,       column,
                      rows,      std::min(panel_width, product.width - column),
                      words,     product.out.from(row, column)};
      product.upcoming.fetch(lines);
      if (words >= long_tile) tile.out.prefetch(rows, tile.width);
      if (rows > usual) {
        run_tile<Format, Native, tall, 2>(tile);
      } else if (rows > low) {
        run_tile<Format, Native, usual, tile_vectors>(tile);
      } else if (rows > 1) {
        run_tile<Format, Native, low, tile_vectors>(tile);
      } else {
        run_tile<Format, Native, 1, tile_vectors>(tile);
      }
    }
  }
}

// AMX takes 16 words at a time from rows that are not interleaved. Vector tiles do the words left over.
constexpr int64_t amx_words = 16;

void multiply_on_amx(const Product& product) {
  constexpr int64_t strip = 64, stride = panel_width;
  const int64_t words = product.depth / 2 / amx_words * amx_words;
  // oneDNN generates a kernel for each stride, so there are few.
  const int64_t row_bytes = round_up(words * word_bytes, 512) + cache_line;
  thread_local Scratch scratch;
  char* turned = scratch.get<char>(strip * row_bytes);
  alignas(cache_line) float sums[strip * stride];
  for (int64_t row = 0; row < product.rows; row += strip) {
    const int64_t rows = std::min(strip, product.rows - row);
    Packed a = product.a.from(row), rest = a;
    rest.data += words * a.step();
    if (a.shift > 0) {
      for (int64_t i = 0, group = 1 << a.shift; i < rows; i += group)
        transpose_words(a.line(i), a.step(), words, group, turned + i * row_bytes, row_bytes);
      a = {turned, row_bytes, 0};
    }
    for (int64_t column = 0; column < product.width; column += panel_width) {
      const int64_t width = std::min(panel_width, product.width - column), padded = round_up(width, lanes);
      const Packed b = product.b.from(column);
      const int64_t left_over = product.depth - 2 * words;
      if (left_over > 0) {
        multiply_tiles<Bf16Format, Bf16Format::may_be_native>(
            {rest,
             {b.data + words * b.step(), b.group_bytes, b.shift},
             rows,
             left_over,
             padded,
             Output::of(sums, stride)});
      }
      amx_multiply({rows, padded, 2 * words, a.data, b.data, sums, a.group_bytes / 2, panel_width, stride,
                    left_over > 0});
      product.out.from(row, column).write_rows(sums, stride, rows, width);
    }
  }
}

template <class Format>
void multiply(const Product& product) {
  if constexpr (std::is_same_v<Format, Bf16Format> && Format::may_be_native) {
    if (cpu_features().amx && product.rows >= amx_words && product.depth >= 2 * amx_words)
      return multiply_on_amx(product);
  }
  if constexpr (Format::may_be_native) {
    if (Format::native()) return multiply_tiles<Format, true>(product);
  }
  multiply_tiles<Format, false>(product);
}
