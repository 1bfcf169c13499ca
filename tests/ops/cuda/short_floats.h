#pragma once

// fp16 and bf16 on the host, from their definitions.

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace headroom::ops::testing {

struct ShortFloat {
  int fraction_bits;

  // Rounds to nearest, ties to even.
  [[nodiscard]] uint16_t encode(double x) const {
    if (std::isnan(x)) return 0x7FFF;
    const int sign = std::signbit(x) ? 0x8000 : 0;
    const int exponent = std::clamp(std::ilogb(x), 1 - bias(), bias());
    const double units = std::nearbyint(std::ldexp(std::abs(x), fraction_bits - exponent));
    const double bits = ((exponent + bias() - 1) << fraction_bits) + units;
    return sign | static_cast<int>(std::min<double>(bits, infinity()));
  }

  [[nodiscard]] double decode(uint16_t bits) const {
    const int magnitude = bits & 0x7FFF;
    if (magnitude > infinity()) return NAN;
    const int field = std::max(magnitude >> fraction_bits, 1);
    const double x = magnitude == infinity() ? HUGE_VAL
                                             : std::ldexp(magnitude - ((field - 1) << fraction_bits),
                                                          field - bias() - fraction_bits);
    return bits == magnitude ? x : -x;
  }

  [[nodiscard]] int bias() const { return (1 << (14 - fraction_bits)) - 1; }
  [[nodiscard]] int infinity() const { return 0x7FFF >> fraction_bits << fraction_bits; }
};

constexpr ShortFloat half_format{10};
constexpr ShortFloat bfloat_format{7};

}  // namespace headroom::ops::testing
