template <class T, Activation Kind, bool Backward>
HWY_INLINE void activate_row(const raw::BiasActivation& a, int64_t row, float* bias_sums) {
  const T* x = row_of<T>(a.x, row, a.width);
  const T* gradient = row_of<T>(a.gradient, row, a.width);
  T* out = row_of<T>(a.out, row, a.width);
  const float* bias = a.bias;
  const RowDropout drop(a.dropout, row);
  along(a.width, [=](auto at) HEADROOM_INLINED {
    const auto [value, slope] = activate<Kind>(bias == nullptr ? at.get(x) : at.get(x) + at.get(bias));
    const Floats result = drop(Backward ? at.get(gradient) * slope : value, at.column);
    at.set(out, result);
    if constexpr (Backward) at.add(bias_sums, result);
  });
}

template <class T, bool Backward>
void activate_row(const raw::BiasActivation& a, int64_t row, float* bias_sums) {
  switch (a.activation) {
    case Activation::gelu_tanh:
      return activate_row<T, Activation::gelu_tanh, Backward>(a, row, bias_sums);
    case Activation::gelu_erf:
      return activate_row<T, Activation::gelu_erf, Backward>(a, row, bias_sums);
    case Activation::relu:
      return activate_row<T, Activation::relu, Backward>(a, row, bias_sums);
  }
}

template <class T>
void bias_activation(const raw::BiasActivation& a) {
  for_each_row(a.rows, a.width, [&](int64_t row) HWY_ATTR { activate_row<T, false>(a, row, nullptr); });
}

template <class T>
void bias_activation_backward(const raw::BiasActivation& a) {
  sum_over_rows<1>(a.rows, a.width, {a.bias_gradient},
                   [&](int64_t row, float* sums) HWY_ATTR { activate_row<T, true>(a, row, sums); });
}
