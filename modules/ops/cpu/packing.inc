// A product's operands, laid out for its tiles. A line is a row of the left operand or a column of the right.

constexpr int tile_vectors = HWY_TARGET == HWY_AVX2 ? 2 : 4;  // what the registers allow
constexpr int64_t panel_width = tile_vectors * lanes;
constexpr int64_t cache_line = 64;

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

// Lines come in groups of 2^shift, whose words are interleaved.
struct Packed {
  const char* data;
  int64_t group_bytes;
  int shift;
  float* units = nullptr;  // of an integer format: [blocks, unit_stride]
  int64_t unit_stride = 0;
  char* corrections = nullptr;  // words, laid out alike: the sums that undo the format's left_offset

  [[nodiscard]] HWY_INLINE int64_t step() const { return word_bytes << shift; }
  [[nodiscard]] HWY_INLINE const char* line(int64_t i) const {
    return data + (i >> shift) * group_bytes + (i & ((1 << shift) - 1)) * word_bytes;
  }
  // `first` starts a group.
  [[nodiscard]] Packed from(int64_t first) const {
    Packed rest = *this;
    rest.data = line(first);
    if (units != nullptr) rest.units += first;
    if (corrections != nullptr) rest.corrections += first * word_bytes;
    return rest;
  }
};

// Packs operands into its own memory, where each lasts until the next. The reduction is padded with zeros to
// a whole word.
template <class Format>
class Packer {
 public:
  using T = Format::Source;

  // Whether `left` uses the matrix where it is.
  static bool is_packed(Matrix<T> a, int64_t depth) {
    return !Format::scaled && !a.transposed && depth % Format::per_word == 0;
  }

  Packed left(Matrix<T> a, int64_t rows, int64_t depth) {
    if (is_packed(a, depth)) return in_place(a);
    const Packed packed = reserve_left(a, rows, depth);
    fill_left(packed, a, rows, depth);
    return packed;
  }

  Packed reserve_left(Matrix<T> a, int64_t rows, int64_t depth) {
    return reserve(rows, depth, a.transposed ? cache_line / word_bytes : 1);
  }

  static void fill_left(const Packed& packed, Matrix<T> a, int64_t rows, int64_t depth) {
    if (a.transposed) return pack_across<true>(packed, a.t(), rows, depth);
    pack_along<true>(packed, a, rows, depth);
  }

  Packed right(Matrix<T> b, int64_t depth, int64_t width) {
    Packed packed = reserve(width, depth, panel_width);
    if (b.transposed) {
      pack_by_transposing(packed, b.t(), width, depth);
    } else {
      pack_across<false>(packed, b, width, depth);
    }
    if constexpr (std::is_same_v<Format, Int8Format>) add_corrections(packed, width, depth);
    return packed;
  }

  static Packed in_place(Matrix<T> a) {
    return {reinterpret_cast<const char*>(a.data), a.stride * int64_t{sizeof(T)}, 0};
  }

 private:
  static constexpr int64_t per_word = Format::per_word;
  static constexpr int field_bits = 32 / per_word;

  static char* writable(const char* own) { return const_cast<char*>(own); }

  Packed reserve(int64_t lines, int64_t depth, int64_t group) {
    // An odd number of cache lines from group to group, so that they share no cache set.
    const int64_t group_bytes =
        round_up(divide_up(depth, per_word) * group * word_bytes, 2 * cache_line) + cache_line;
    const int64_t bytes = divide_up(lines, group) * group_bytes;
    const int64_t unit_stride = round_up(lines, panel_width);
    const int64_t units = Format::scaled ? divide_up(depth, scale_block) * unit_stride : 0;
    char* data = scratch_.get<char>(bytes + 2 * units * word_bytes);
    return {data, group_bytes, std::countr_zero(static_cast<uint64_t>(group)),
            Format::scaled ? reinterpret_cast<float*>(data + bytes) : nullptr, unit_stride};
  }

  static HWY_INLINE hn::Vec<IntTag> rounded(Floats x) { return hn::NearestInt(x.v); }

  // From `source`, [lines, depth], into groups of one.
  template <bool Left>
  static void pack_along(const Packed& packed, Matrix<T> source, int64_t lines, int64_t depth) {
    for (int64_t i = 0; i < lines; ++i) {
      const T* row = source.from(i, 0).data;
      if constexpr (Format::scaled) {
        auto* out = reinterpret_cast<Format::Integer*>(writable(packed.line(i)));
        for (int64_t k = 0; k < depth; k += scale_block) {
          packed.units[k / scale_block * packed.unit_stride + i] =
              quantise<Left>(row + k, std::min(scale_block, depth - k), out + k);
        }
        std::fill(out + depth, out + round_up(depth, per_word), 0);
      } else {
        T* out = reinterpret_cast<T*>(writable(packed.line(i)));
        std::fill_n(std::copy_n(row, depth, out), depth % per_word, T{});
      }
    }
  }

  // Returns the unit.
  template <bool Left, class Integer>
  static HWY_INLINE float quantise(const T* block, int64_t count, Integer* out) {
    Floats size;
    along(count, [&](auto at) HEADROOM_INLINED { size = Format::measure(size, at.get(block)); });
    const Floats unit = Format::unit(Format::merge(size)), inverse = fast_divide(1.0F, unit);
    const hn::Rebind<Integer, FloatTag> tag;
    const auto offset = hn::Set(tag, static_cast<Integer>(Left ? Format::left_offset : 0));
    along(count, [&](auto at) HEADROOM_INLINED {
      hn::StoreU(hn::Xor(hn::DemoteTo(tag, rounded(at.get(block) * inverse)), offset), tag, out + at.column);
    });
    return hn::GetLane(unit.v);
  }

  void pack_by_transposing(const Packed& packed, Matrix<T> source, int64_t lines, int64_t depth) {
    const int64_t words = divide_up(depth, per_word);
    for (int64_t first = 0; first < lines; first += panel_width) {
      const int64_t count = std::min(panel_width, lines - first);
      Packed rows = in_place(source.from(first, 0));
      if (!is_packed(source, depth)) {
        thread_local Packer staging;
        rows = staging.reserve(count, depth, 1);
        rows.units = packed.from(first).units;
        rows.unit_stride = packed.unit_stride;
        pack_along<false>(rows, source.from(first, 0), count, depth);
      }
      transpose_words(rows.data, rows.group_bytes, count, words, writable(packed.line(first)), packed.step());
    }
  }

  // From `source`, [depth, lines], into groups of at least a vector.
  template <bool Left>
  static void pack_across(const Packed& packed, Matrix<T> source, int64_t lines, int64_t depth) {
    const int64_t block = Format::scaled ? scale_block : depth;
    for (int64_t first = 0; first < depth; first += block) {
      const int64_t end = std::min(depth, first + block);
      const float* inverses = nullptr;
      if constexpr (Format::scaled) {
        inverses = find_units(source.from(first, 0), end - first, lines,
                              packed.units + first / block * packed.unit_stride);
      }
      for (int64_t k = first; k < end; k += per_word) {
        if (!Format::scaled) prefetch_rows(source, k, per_word, lines, depth);
        const T* row = source.from(k, 0).data;
        const int64_t offset = k / per_word * packed.step();
        along(lines, [&, packed](auto at) HEADROOM_INLINED {
          Words word = 0;
          unrolled<per_word>([&](int i) HEADROOM_INLINED {
            if (i == 0 || k + i < end)
              word = word + field(at.get(row + i * source.stride), i, inverses, at.column);
          });
          if constexpr (Left && Format::scaled) word = word ^ Format::left_offset;
          store_words(word, writable(packed.line(at.column)) + offset);
        });
      }
    }
  }

  // Number `index` of a word, in its place.
  static HWY_INLINE Words field(Floats x, int index, const float* inverses, int64_t column) {
    if constexpr (Format::scaled) {
      const Words integers = hn::BitCast(WordTag(), rounded(x * load(inverses + column)));
      return (integers & ((1U << field_bits) - 1)) << (index * field_bits);
    } else {
      return bits_of(x) >> (32 - field_bits * (index + 1));
    }
  }

  // Writes the units of a block's columns, and returns their inverses.
  static const float* find_units(Matrix<T> block, int64_t rows, int64_t lines, float* units) {
    thread_local Scratch scratch;
    auto* sizes = scratch.get<float>(round_up(lines, lanes));
    std::fill_n(sizes, round_up(lines, lanes), 0.0F);
    constexpr int64_t together = 4;
    for (int64_t k = 0; k < rows; k += together) {
      prefetch_rows(block, k, together, lines, rows);
      along(lines, [&](auto at) HEADROOM_INLINED {
        Floats size = load(sizes + at.column);
        unrolled<together>([&](int i) HEADROOM_INLINED {
          if (k + i < rows) size = Format::measure(size, at.get(block.from(k + i, 0).data));
        });
        store(size, sizes + at.column);
      });
    }
    for (int64_t j = 0; j < lines; j += lanes) {
      const Floats unit = Format::unit(load(sizes + j));
      store(unit, units + j);
      store(fast_divide(1.0F, unit), sizes + j);
    }
    return sizes;
  }

  // Where each row is in another page, the hardware's prefetcher does not follow.
  static HWY_INLINE void prefetch_rows(Matrix<T> source, int64_t row, int64_t count, int64_t width,
                                       int64_t rows) {
    constexpr int64_t rows_ahead = 8;
    if (source.stride <= 2 * width || row + rows_ahead + count > rows) return;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = 0; j < width; j += cache_line / sizeof(T))
        __builtin_prefetch(source.from(row + rows_ahead + i, j).data);
    }
  }

  static void add_corrections(Packed& packed, int64_t lines, int64_t depth) {
    const int64_t words = divide_up(depth, per_word), block = scale_block / per_word;
    packed.corrections = reinterpret_cast<char*>(packed.units + divide_up(words, block) * packed.unit_stride);
    const bool native = Format::native();
    for (int64_t j = 0; j < lines; j += lanes) {
      for (int64_t first = 0; first < words; first += block) {
        Words sum = 0;
        for (int64_t w = first; w < std::min(words, first + block); ++w) {
          const Words word = load_words(packed.line(j) + w * packed.step());
          // NOLINTBEGIN(misc-redundant-expression): the two differ in their template argument
          sum = native ? Format::template dot<true>(sum, Format::left_offset, word)
                       : Format::template dot<false>(sum, Format::left_offset, word);
          // NOLINTEND(misc-redundant-expression)
        }
        store_words(sum * ~0U, packed.corrections + (first / block * packed.unit_stride + j) * word_bytes);
      }
    }
  }

  Scratch scratch_;
};
