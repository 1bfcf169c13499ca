template <class T>
void add_layer_norm(const raw::AddLayerNorm& a) {
  for_each_row(a.rows, a.width, [&](int64_t row) HWY_ATTR {
    const float* residual = a.residual + row * a.width;
    const T* branch = row_of<T>(a.branch, row, a.width);
    float* sum = row_of<float>(a.sum, row, a.width);
    T* out = row_of<T>(a.out, row, a.width);
    const RowDropout drop(a.dropout, row);

    Floats total;
    along(a.width, [&](auto at) HEADROOM_INLINED {
      Floats value = at.get(residual);
      if (branch != nullptr) {
        value = value + drop(at.get(branch), at.column);
        at.set(sum, value);
      }
      total = total + value;
    });
    const float* x = branch == nullptr ? residual : sum;
    const float mean = lane_sum(total) / static_cast<float>(a.width);

    Floats squares;
    along(a.width, [&](auto at) HEADROOM_INLINED {
      const Floats centred = at.within(at.get(x) - mean, 0);
      squares = squares + centred * centred;
    });
    const float inverse = 1 / std::sqrt(lane_sum(squares) / static_cast<float>(a.width) + a.epsilon);

    along(a.width, [=, gain = a.gain, bias = a.bias](auto at) HEADROOM_INLINED {
      at.set(out, (at.get(x) - mean) * inverse * at.get(gain) + at.get(bias));
    });
    a.mean[row] = mean;
    a.inverse_deviation[row] = inverse;
  });
}

template <class T>
void add_layer_norm_backward(const raw::AddLayerNormBackward& a) {
  sum_over_rows<2>(
      a.rows, a.width, {a.gain_gradient, a.bias_gradient}, [&](int64_t row, float* sums) HWY_ATTR {
        const int64_t width = a.width;
        const float* x = a.sum + row * width;
        const float* gain = a.gain;
        const T* out_gradient = row_of<T>(a.out_gradient, row, width);
        const float* sum_gradient = row_of<float>(a.sum_gradient, row, width);
        float* residual_gradient = a.residual_gradient + row * width;
        T* branch_gradient = row_of<T>(a.branch_gradient, row, width);
        const float mean = a.mean[row], inverse = a.inverse_deviation[row];
        const RowDropout drop(a.dropout, row);

        Floats total, aligned;
        along(width, [&](auto at) HEADROOM_INLINED {
          const Floats normal = (at.get(x) - mean) * inverse;
          const Floats gradient = at.get(out_gradient);
          at.add(sums, gradient * normal);
          at.add(sums + width, gradient);
          total = total + gradient * at.get(gain);
          aligned = aligned + gradient * at.get(gain) * normal;
        });
        const float shift = lane_sum(total) / static_cast<float>(width);
        const float slope = lane_sum(aligned) / static_cast<float>(width) * inverse;

        along(width, [=](auto at) HEADROOM_INLINED {
          Floats gradient =
              (at.get(out_gradient) * at.get(gain) - shift - (at.get(x) - mean) * slope) * inverse;
          if (sum_gradient != nullptr) gradient = gradient + at.get(sum_gradient);
          at.set(residual_gradient, gradient);
          if (branch_gradient != nullptr) at.set(branch_gradient, drop(gradient, at.column));
        });
      });
}
