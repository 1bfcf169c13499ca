// The kernels' scalar maths, written once. Include it inside a namespace under headroom::ops that defines:
//   Floats, Words                     float and uint32_t, or vectors of them that convert from one value
//   fast_exp, square_root, absolute   Floats -> Floats
//   fast_divide(a, b)                 a / b
//   if_positive(x, yes, no)           x > 0 ? yes : no
//   HEADROOM_FORMULA                  the functions' qualifiers

// A 32-bit integer hash with the shifts and multipliers of MurmurHash3's finaliser.
template <class Word>
HEADROOM_FORMULA Word mix_word(Word x) {
  x = (x ^ (x >> 16)) * Word(0x85EBCA6BU);
  x = (x ^ (x >> 13)) * Word(0xC2B2AE35U);
  return x ^ (x >> 16);
}

HEADROOM_FORMULA uint32_t dropout_row(uint32_t key, uint32_t site) {
  return mix_word(key + site * 0x632BE5ABU);
}

HEADROOM_FORMULA Words dropout_bits(Words row, Words column) {
  return mix_word(row + column * Words(0x9E3779B9U));
}

HEADROOM_FORMULA uint32_t attention_column(uint32_t head, uint32_t key) { return (head << 20) + key; }

struct ValueAndSlope {
  Floats value, slope;
};

// The compiler drops whichever of the two results is not used.
template <Activation Kind>
HEADROOM_FORMULA ValueAndSlope activate(Floats x) {
  if constexpr (Kind == Activation::gelu_tanh) {
    // (1 + tanh(u)) / 2 is the logistic function of 2u.
    constexpr float linear = 1.5957691216F;  // 2 sqrt(2 / pi)
    constexpr float cubic = linear * 0.044715F;
    const Floats square = x * x;
    const Floats gate = fast_divide(1.0F, 1.0F + fast_exp(x * (-linear - cubic * square)));
    return {x * gate, gate + x * gate * (1.0F - gate) * (linear + 3 * cubic * square)};
  } else if constexpr (Kind == Activation::gelu_erf) {
    // The normal tail of Abramowitz and Stegun 26.2.17, good to 7.5e-8.
    const Floats density = 0.3989422804F * fast_exp(-0.5F * x * x);
    const Floats t = fast_divide(1.0F, 1.0F + 0.2316419F * absolute(x));
    const Floats series =
        0.319381530F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F)));
    const Floats tail = density * t * series;
    const Floats gate = if_positive(x, 1.0F - tail, tail);
    return {x * gate, gate + x * density};
  } else {
    const Floats gate = if_positive(x, 1.0F, 0.0F);
    return {x * gate, gate};
  }
}

// What the stored gradient is multiplied by: unscaled, then clipped as torch.nn.utils.clip_grad_norm_ does.
HEADROOM_FORMULA float gradient_factor(const raw::AdamWStep& step, float squared_norm) {
  const float clip = step.max_norm / (sqrtf(squared_norm) * step.unscale + 1e-6F);
  return step.unscale * (clip < 1 ? clip : 1);
}

HEADROOM_FORMULA void adamw_update(const raw::AdamWStep& step, Floats gradient, Floats& weight,
                                   Floats& moment1, Floats& moment2) {
  moment1 = step.beta1 * moment1 + (1 - step.beta1) * gradient;
  moment2 = step.beta2 * moment2 + (1 - step.beta2) * gradient * gradient;
  weight = (1 - step.rate * step.weight_decay) * weight -
           fast_divide(step.rate * step.correction1 * moment1,
                       square_root(step.correction2 * moment2) + step.epsilon);
}

// 8-bit moments keep the fourth root of the second, which spreads its range over the codes, and the first as
// a ratio to its square root. That ratio is the update, so no rounding of the second can make an update
// large.
struct RatioAndLevel {
  Floats ratio, level;
};

constexpr float zero_ratio = 128;  // the code of a ratio of 0
// The codes of a block's largest values, which leave room to round up.
constexpr float largest_ratio = 126, largest_level = 254;

HEADROOM_FORMULA RatioAndLevel compand(Floats moment1, Floats moment2) {
  const Floats root = square_root(moment2);
  return {fast_divide(moment1, root + 1e-18F), square_root(root)};
}

HEADROOM_FORMULA void expand(RatioAndLevel codes, const float* steps, Floats& moment1, Floats& moment2) {
  const Floats level = codes.level * steps[1];
  const Floats root = level * level;
  moment1 = (codes.ratio - zero_ratio) * steps[0] * root;
  moment2 = root * root;
}

// Truncating the results rounds at random, without bias. Rounding to the nearest would lose every change
// below half a step, and a slow average has no others. `place` is within the block.
HEADROOM_FORMULA RatioAndLevel to_codes(RatioAndLevel x, const float* steps, uint32_t key, uint32_t block,
                                        Floats place) {
  const uint32_t bits = dropout_row(key, block);
  const Floats spread = place * (1.0F / raw::PackedMoments::block);
  const Floats first = spread + static_cast<float>(bits >> 16) * 0x1p-16F;
  const Floats second = spread + static_cast<float>(bits & 0xFFFFU) * 0x1p-16F;
  return {x.ratio * (1 / (steps[0] + 1e-30F)) + zero_ratio + if_positive(first - 1.0F, first - 1.0F, first),
          x.level * (1 / (steps[1] + 1e-30F)) + if_positive(second - 1.0F, second - 1.0F, second)};
}
