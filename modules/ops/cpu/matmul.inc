// A task takes a block of the output. It packs its part of b into panels that stay in the L2 cache, streams
// strips of a past them, and finishes each strip (bias, rounding or accumulation) while that is still cached.

constexpr int64_t strip_rows = 64;

template <class T, class Out>
HWY_INLINE void finish_row(const raw::Matmul& call, const float* sums, int64_t row, int64_t column,
                           int64_t width) {
  Out* out = row_of<Out>(call.out, row, call.out_stride) + column;
  const T* bias = row_of<T>(call.bias, column, 1);
  if (call.accumulate) {
    along(width, [=](auto at) HEADROOM_INLINED { at.set(out, at.get(sums) + at.get(out)); });
  } else if (bias != nullptr) {
    along(width, [=](auto at) HEADROOM_INLINED { at.set(out, at.get(sums) + at.get(bias)); });
  } else {
    convert_row(sums, out, width);
  }
}

template <class T>
void finish_row(const raw::Matmul& call, const float* sums, int64_t row, int64_t column, int64_t width) {
  if (call.out_type == Scalar::f32) return finish_row<T, float>(call, sums, row, column, width);
  finish_row<T, T>(call, sums, row, column, width);
}

template <class T>
Matrix<T> matrix_of(const raw::Operand& operand) {
  return {static_cast<const T*>(operand.data), operand.stride, operand.transposed};
}

// Decoding reads each weight once, so packing would only add to the time.
template <class T>
void matmul_few_rows(const raw::Matmul& call) {
  constexpr int64_t group = 64;
  const Matrix<T> a = matrix_of<T>(call.a);
  const Matrix<T> b = matrix_of<T>(call.b);
  parallel_parts(divide_up(call.n, group), group * call.k,
                 [&](int64_t /*part*/, int64_t begin, int64_t end) HWY_ATTR {
                   for (int64_t column = begin * group; column < end * group; column += group) {
                     const int64_t width = std::min(group, call.n - column);
                     for (int64_t row = 0; row < call.m; ++row) {
                       const T* x = a.from(row, 0).data;
                       float sums[group];
                       // Four distant rows of weights at once keep more memory reads in flight.
                       for (int64_t j = 0; j < std::min(group / 4, width); ++j) {
                         const auto weights = [&](int64_t i) {
                           return b.from(0, column + std::min(j + i * group / 4, width - 1)).data;
                         };
                         const T *w0 = weights(0), *w1 = weights(1), *w2 = weights(2), *w3 = weights(3);
                         Floats sum[4];
                         along(call.k, [&](auto at) HEADROOM_INLINED {
                           const Floats input = at.get(x);
                           sum[0] = sum[0] + input * at.get(w0);
                           sum[1] = sum[1] + input * at.get(w1);
                           sum[2] = sum[2] + input * at.get(w2);
                           sum[3] = sum[3] + input * at.get(w3);
                         });
                         for (int64_t i = 0; i < 4; ++i) sums[j + i * group / 4] = lane_sum(sum[i]);
                       }
                       finish_row<T>(call, sums, row, column, width);
                     }
                   }
                 });
}

// How a product of `rows` rows is cut into tasks, and a task's reduction into steps.
struct Blocking {
  int64_t rows, columns, depth;

  Blocking(const raw::Matmul& call, int64_t all_rows, int64_t element_size) {
    static const int64_t cache = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 512L << 10);
    constexpr int64_t step_bytes = 2048;  // of a row of a
    const auto even = [](int64_t size, int64_t parts, int64_t step) {
      return round_up(divide_up(size, parts), step);
    };
    const int64_t steps = divide_up(std::max<int64_t>(call.k, 1) * element_size, step_bytes);
    depth = even(std::max<int64_t>(call.k, 1), steps, depth_step);
    const int64_t panels = divide_up(call.n, panel_width);
    const int64_t cached_panels =
        std::clamp<int64_t>(cache / 4 / (depth * element_size * panel_width), 2, 16);
    // Over several steps the block's sums share the cache with the panels.
    int64_t row_parts = divide_up(all_rows, steps > 1 ? 1024 : 2048);
    int64_t column_parts = divide_up(panels, cached_panels);
    const int64_t threads = thread_count();
    while (row_parts * column_parts % threads != 0 && row_parts * column_parts < 8 * threads) {
      const bool wide = call.n / column_parts >= all_rows / row_parts;
      ++(wide && column_parts < panels ? column_parts : row_parts);
    }
    rows = even(all_rows, row_parts, 32);
    columns = even(call.n, column_parts, panel_width);
  }
};

// Output rows `first` to `first + rows - 1`, from the same rows of a in row-major order, padded.
template <class T>
void multiply_rows(const raw::Matmul& call, Matrix<T> a, int64_t first, int64_t rows) {
  const Blocking block(call, rows, sizeof(T));
  const int64_t across = divide_up(call.n, block.columns);
  parallel_tasks(divide_up(rows, block.rows) * across, [&](int64_t task) HWY_ATTR {
    const int64_t top = task / across * block.rows;
    const int64_t left = task % across * block.columns;
    const int64_t height = std::min(block.rows, rows - top);
    const int64_t width = std::min(block.columns, call.n - left);
    const bool one_step = block.depth >= call.k;
    const int64_t stride = block.columns + 16;
    thread_local Panels<T> b;
    thread_local Scratch scratch;
    auto* block_sums = scratch.get<float>((one_step ? strip_rows : height) * stride);

    for (int64_t k = 0; k < call.k; k += block.depth) {
      const int64_t depth = std::min(block.depth, call.k - k);
      b.pack(matrix_of<T>(call.b).from(k, left), depth, width);
      for (int64_t row = 0; row < height; row += strip_rows) {
        const int64_t count = std::min(strip_rows, height - row);
        float* sums = block_sums + (one_step ? 0 : row * stride);
        b.multiply(a.from(top + row, k), count, depth, width, sums, stride, k > 0);
        for (int64_t i = 0; i < count && k + depth == call.k; ++i) {
          finish_row<T>(call, sums + i * stride, first + top + row + i, left, width);
        }
      }
    }
    release_tiles();
  });
}

template <class T>
void matmul(const raw::Matmul& call) {
  if (call.m == 0 || call.n == 0) return;
  if (call.k == 0 || (call.m <= 4 && !call.a.transposed && call.b.transposed))
    return matmul_few_rows<T>(call);
  const Matrix<T> a = matrix_of<T>(call.a);
  if (!a.transposed && call.k % depth_step == 0) return multiply_rows(call, a, 0, call.m);

  // oneDNN generates a kernel for each stride, so there are few; none is a multiple of the cache's ways.
  const int64_t stride = round_up(call.k, 256) + depth_step;
  const int64_t slab = round_up(divide_up(8 << 20, stride * sizeof(T)), 1024);
  constexpr int64_t piece = 256;
  thread_local Scratch scratch;
  T* packed = scratch.get<T>(std::min(slab, call.m) * stride);
  for (int64_t first = 0; first < call.m; first += slab) {
    const int64_t rows = std::min(slab, call.m - first);
    parallel_tasks(divide_up(rows, piece), [&](int64_t task) HWY_ATTR {
      const int64_t row = task * piece;
      pack_left(a.from(first + row, 0), std::min(piece, rows - row), call.k, packed + row * stride, stride);
    });
    multiply_rows<T>(call, {packed, stride}, first, rows);
  }
}
