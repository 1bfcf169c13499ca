// A task takes a block of the output. It packs a part of b that stays in the L2 cache, and streams strips of
// a past it.

template <class T>
Matrix<T> matrix_of(const raw::Operand& operand) {
  return {static_cast<const T*>(operand.data), operand.stride, operand.transposed};
}

// The output from a corner on. A bias is widened into `bias`, which has room for `width`.
template <class T>
Output output_of(const raw::Matmul& call, int64_t row, int64_t column, int64_t width, float* bias) {
  const Output out = Output{call.out, call.out_stride, call.out_type != Scalar::f32}.from(row, column);
  if (call.accumulate) return out.plus(static_cast<float*>(out.data), out.stride);
  if (call.bias == nullptr) return out;
  convert_row(row_of<T>(call.bias, column, 1), bias, width);
  return out.plus(bias, 0);
}

// Four distant rows of weights at once keep more memory reads in flight.
template <class T>
void dot_columns(const T* x, Matrix<T> b, int64_t depth, int64_t width, float* sums) {
  const int64_t apart = divide_up(width, 4);
  for (int64_t j = 0; j < apart; ++j) {
    const T* weights[4];
    Floats sum[4];
    unrolled<4>([&](int i)
                    HEADROOM_INLINED { weights[i] = b.from(0, std::min(j + i * apart, width - 1)).data; });
    along(depth, [&](auto at) HEADROOM_INLINED {
      const Floats input = at.get(x);
      unrolled<4>([&](int i) HEADROOM_INLINED { sum[i] = sum[i] + input * at.get(weights[i]); });
    });
    unrolled<4>([&](int i) HEADROOM_INLINED { sums[j + i * apart] = lane_sum(sum[i]); });
  }
}

// Decoding reads each weight once, so packing would only add to the time.
template <class T>
void matmul_few_rows(const raw::Matmul& call) {
  constexpr int64_t group = 64;
  const Matrix<T> a = matrix_of<T>(call.a), b = matrix_of<T>(call.b);
  parallel_parts(divide_up(call.n, group), group * call.k,
                 [&](int64_t /*part*/, int64_t begin, int64_t end) HWY_ATTR {
                   for (int64_t column = begin * group; column < end * group; column += group) {
                     const int64_t width = std::min(group, call.n - column);
                     float sums[group] = {}, bias[group];
                     const Output out = output_of<T>(call, 0, column, width, bias);
                     for (int64_t row = 0; row < call.m; ++row) {
                       dot_columns(a.from(row, 0).data, b.from(0, column), call.k, width, sums);
                       out.from(row, 0).write_rows(sums, 0, 1, width);
                     }
                   }
                 });
}

constexpr int64_t strip_rows = 96;  // whole tiles and whole groups

// How a product is cut into tasks, and a task into steps along the reduction and parts of b.
struct Blocking {
  int64_t rows, columns, depth;  // of a task
  int64_t step, cached_columns;

  Blocking(const raw::Matmul& call, int64_t per_word, int64_t depth_unit) {
    static const int64_t cache = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 512L << 10);
    const auto even = [](int64_t size, int64_t parts, int64_t unit) {
      return round_up(divide_up(size, parts), unit);
    };
    const int64_t threads = thread_count();
    // A small weight's gradient is cut along the tokens, so that each thread reads only its own.
    const bool deep = call.accumulate && call.m * call.n <= 1 << 17 && call.k >= 256 * threads;
    depth = even(call.k, deep ? threads : 1, depth_unit);
    const int64_t step_words = call.a.transposed ? 256 : 384;
    step = even(depth, divide_up(depth, step_words * per_word), depth_unit);

    // These bound a thread's packed rows and, over several steps, its sums.
    const bool own_sums = step < depth && call.out_type != Scalar::f32;
    int64_t row_parts = divide_up(call.m, own_sums ? 12 * strip_rows : 18 * strip_rows);
    int64_t column_parts = divide_up(call.n, own_sums ? 768 : 4096);
    const int64_t panels = divide_up(call.n, panel_width);
    const bool shared = !deep && std::max<int64_t>(call.m, 4) * call.n * call.k >= 1 << 19;
    while (shared && row_parts * column_parts % threads != 0 && row_parts * column_parts < 8 * threads) {
      const bool wide = call.n / column_parts >= call.m / row_parts;
      ++(wide && column_parts < panels ? column_parts : row_parts);
    }
    rows = even(call.m, row_parts, 6);
    if (call.a.transposed) rows = round_up(rows, 16);
    columns = even(call.n, column_parts, panel_width);
    const int64_t room =
        std::max(cache * 3 / 8 / (step / per_word * word_bytes) / panel_width, 1L) * panel_width;
    cached_columns = even(columns, divide_up(columns, room), panel_width);
  }
};

template <class T>
Upcoming upcoming(Matrix<T> a, int64_t rows, int64_t depth) {
  constexpr int64_t size = sizeof(T);
  if (rows <= 0) return {};
  if (a.transposed) std::swap(rows, depth);
  return {reinterpret_cast<const char*>(a.data), a.stride * size, depth * size, rows};
}

// A product's right operand, and the same already packed if it has been kept.
template <class Format>
struct Right {
  Matrix<typename Format::Source> matrix;
  std::optional<Packed> packed;

  // `row` starts a block of scales, and `column` a panel.
  [[nodiscard]] Right from(int64_t row, int64_t column) const {
    if (!packed) return {matrix.from(row, column)};
    Packed rest = packed->from(column);
    rest.data += row / Format::per_word * rest.step();
    if (rest.units != nullptr) rest.units += row / scale_block * rest.unit_stride;
    if (rest.corrections != nullptr) rest.corrections += row / scale_block * rest.unit_stride * word_bytes;
    return {matrix.from(row, column), rest};
  }

  static Right of(const raw::Matmul& call, KeptOperand* kept) {
    const auto matrix = matrix_of<typename Format::Source>(call.b);
    if (kept == nullptr) return {matrix};
    using Store = std::pair<Packer<Format>, Packed>;
    std::call_once(kept->made, [&]() HWY_ATTR {
      const auto store = std::make_shared<Store>();
      store->second = store->first.right(matrix, call.k, call.n);
      kept->packed = store;
    });
    return {matrix, static_cast<const Store*>(kept->packed.get())->second};
  }
};

// One step along the reduction: out = a[rows, depth] b[depth, width].
template <class Format, class T>
void multiply_step(Matrix<T> a, const Right<Format>& b, int64_t rows, int64_t depth, int64_t width,
                   const Output& out, int64_t cached_columns) {
  thread_local Packer<Format> left_packer, right_packer;
  const bool in_place = Packer<Format>::is_packed(a, depth);
  const bool kept = in_place || width > cached_columns;  // else each strip takes the last one's memory
  const Packed all =
      in_place ? Packer<Format>::in_place(a) : left_packer.reserve_left(a, kept ? rows : strip_rows, depth);
  for (int64_t column = 0; column < width; column += cached_columns) {
    const int64_t columns = std::min(cached_columns, width - column);
    const Packed right =
        b.packed ? b.packed->from(column) : right_packer.right(b.matrix.from(0, column), depth, columns);
    const bool packs = !in_place && column == 0;
    for (int64_t row = 0; row < rows; row += strip_rows) {
      const int64_t count = std::min(strip_rows, rows - row), next = std::min(strip_rows, rows - row - count);
      const Packed left = all.from(kept ? row : 0);
      if (packs) Packer<Format>::fill_left(left, a.from(row, 0), count, depth);
      Upcoming ahead;
      if (next == 0) {
        if (column + columns < width && !b.packed)
          ahead = upcoming(b.matrix.from(0, column + columns).t(),
                           std::min(cached_columns, width - column - columns), depth);
      } else if (packs || in_place) {
        ahead = upcoming(a.from(row + count, 0), next, depth);
      } else {
        ahead = {all.line(row + count), 0, divide_up(next, 1 << all.shift) * all.group_bytes, 1};
      }
      multiply<Format>({left, right, count, depth, columns, out.from(row, column), ahead});
    }
  }
}

// out = a[rows, depth] b[depth, width], on this thread.
template <class Format, class T>
void multiply_block(Matrix<T> a, const Right<Format>& b, int64_t rows, int64_t depth, int64_t width,
                    const Output& out, const Blocking& blocking) {
  thread_local Scratch scratch;
  Output sums = out;
  if (out.narrow && depth > blocking.step) {
    sums = Output::of(scratch.get<float>(rows * (width + lanes)), width + lanes)
               .plus(out.addend, out.addend_stride);
  }
  for (int64_t k = 0; k < depth; k += blocking.step) {
    Output into = k + blocking.step < depth ? sums : out;
    if (k > 0) into = into.plus(static_cast<float*>(sums.data), sums.stride);
    multiply_step<Format>(a.from(0, k), b.from(k, 0), rows, std::min(blocking.step, depth - k), width, into,
                          blocking.cached_columns);
  }
  amx_release();
}

template <class Format>
void matmul_in(const raw::Matmul& call, KeptOperand* kept) {
  using T = Format::Source;
  if (call.m == 0 || call.n == 0) return;
  // With few rows the time goes in reading b, and kept integers are half its size.
  const bool few_rows = call.m <= 4 && !call.a.transposed && call.b.transposed;
  if (call.k == 0 || (few_rows && !(Format::scaled && kept != nullptr))) return matmul_few_rows<T>(call);
  const auto b = Right<Format>::of(call, kept);
  const Blocking blocking(call, Format::per_word, Format::scaled ? scale_block : 32);
  const int64_t down = divide_up(call.m, blocking.rows), across = divide_up(call.n, blocking.columns);
  const int64_t layers = divide_up(call.k, blocking.depth), size = call.m * call.n;
  thread_local Scratch layer_scratch;
  auto* later_layers = layer_scratch.get<float>((layers - 1) * size);

  parallel_tasks(layers * down * across, [&](int64_t task) HWY_ATTR {
    const int64_t layer = task / across / down, k = layer * blocking.depth;
    const int64_t top = task / across % down * blocking.rows, left = task % across * blocking.columns;
    const int64_t width = std::min(blocking.columns, call.n - left);
    thread_local Scratch bias;
    const Output out = layer == 0 ? output_of<T>(call, top, left, width, bias.get<float>(width))
                                  : Output::of(later_layers + (layer - 1) * size, call.n).from(top, left);
    multiply_block<Format>(matrix_of<T>(call.a).from(top, k), b.from(k, left),
                           std::min(blocking.rows, call.m - top), std::min(blocking.depth, call.k - k), width,
                           out, blocking);
  });
  if (layers == 1) return;
  for_each_row(call.m, (layers - 1) * call.n, [&](int64_t row) HWY_ATTR {
    const Output out = output_of<T>(call, row, 0, call.n, nullptr);
    for (int64_t i = 0; i + 1 < layers; ++i) {
      const float* sums = later_layers + i * size + row * call.n;
      along(call.n, [&](auto at) HEADROOM_INLINED { out.write<float>(0, at, at.get(sums)); });
    }
  });
}

template <class T>
void matmul_with(const raw::Matmul& call, KeptOperand* kept) {
  constexpr bool wide = std::is_same_v<T, float>;
  if (call.integer_bits != (wide ? 16 : 8)) return matmul_in<PlainFormat<T>>(call, kept);
  matmul_in<std::conditional_t<wide, Int16Format, Int8Format>>(call, kept);
}

template <class T>
void matmul(const raw::Matmul& call) {
  matmul_with<T>(call, nullptr);
}
