// The forms that a product's operands take. The unit is the 32-bit word, which holds `per_word` neighbours
// along the reduction axis. `dot` adds each lane's products to its sum; it is Native where the CPU has an
// instruction for that, which Highway 1.0 does not offer.

constexpr int64_t word_bytes = 4;

#define HEADROOM_X86 (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2)
#if HWY_TARGET == HWY_AVX2
#define HEADROOM_VNNI(name) "%{vex%} " name " %2, %1, %0"
#else
#define HEADROOM_VNNI(name) name " %2, %1, %0"
#endif

HWY_INLINE bool has_vnni() {
  return HWY_TARGET == HWY_AVX3 ? cpu_features().vnni512 : HWY_TARGET == HWY_AVX2 && cpu_features().vnni256;
}

struct Fp32Format {
  using Source = float;
  using Sum = Floats;
  static constexpr int64_t per_word = 1;
  static constexpr bool scaled = false, may_be_native = false;

  template <bool Native>
  static HWY_INLINE Sum dot(Sum sum, Words a, Words b) {
    return hn::MulAdd(from_bits(a).v, from_bits(b).v, sum.v);
  }
};

struct Bf16Format {
  using Source = Bf16;
  using Sum = Floats;
  static constexpr int64_t per_word = 2;
  static constexpr bool scaled = false, may_be_native = HWY_TARGET == HWY_AVX3;
  static bool native() { return cpu_features().bf16; }

  template <bool Native>
  static HWY_INLINE Sum dot(Sum sum, Words a, Words b) {
#if HWY_TARGET == HWY_AVX3
    if constexpr (Native) {
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum.v.raw) : "v"(a.v.raw), "v"(b.v.raw));
      return sum;
    }
#endif
    sum = sum + from_bits(a << 16) * from_bits(b << 16);
    return sum + from_bits(a & 0xFFFF0000U) * from_bits(b & 0xFFFF0000U);
  }
};

// The integer formats give each line a scale for every block of this many numbers. `measure` gathers a
// block's size, lane by lane; `merge` joins the lanes; `unit` is what the integer 1 then stands for. A number
// that is not finite makes the unit so, and with it the results.
constexpr int64_t scale_block = 256;

// The signed field of `bits` bits that is `index` fields from the bottom of each word.
HWY_INLINE Words field_of(Words x, int bits, int index) {
  const auto top = hn::BitCast(IntTag(), (x << (32 - bits * (index + 1))).v);
  return hn::BitCast(WordTag(), hn::ShiftRightSame(top, 32 - bits));
}

// A block has an L2 norm of 32,750, so by Cauchy-Schwarz no sum overflows.
struct Int16Format {
  using Source = float;
  using Sum = Words;
  using Integer = int16_t;
  static constexpr int64_t per_word = 2;
  static constexpr bool scaled = true, may_be_native = HEADROOM_X86;
  static constexpr uint32_t left_offset = 0;
  static bool native() { return has_vnni(); }

  static HWY_INLINE Floats measure(Floats size, Floats x) { return size + x * x; }
  static HWY_INLINE Floats merge(Floats size) { return lane_sum(size); }
  // The constant covers the squares that were too small to count.
  static HWY_INLINE Floats unit(Floats size) { return square_root(size + 4e-36F) * (1.0F / 32750); }

  template <bool Native>
  static HWY_INLINE Sum dot(Sum sum, Words a, Words b) {
#if HEADROOM_X86
    if constexpr (Native) {
      asm(HEADROOM_VNNI("vpdpwssd") : "+v"(sum.v.raw) : "v"(a.v.raw), "v"(b.v.raw));
    } else {
      // As one statement, since the compiler would otherwise reorder the sums and run out of registers.
      auto products = a.v.raw;
      asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
          : "+v"(sum.v.raw), "=&v"(products)
          : "v"(a.v.raw), "v"(b.v.raw));
    }
#else
    for (int i = 0; i < per_word; ++i) sum = sum + field_of(a, 16, i) * field_of(b, 16, i);
#endif
    return sum;
  }
};

// A block's largest number is 127. VNNI takes one unsigned operand, so the left one has 128 added.
struct Int8Format {
  using Source = Bf16;
  using Sum = Words;
  using Integer = int8_t;
  static constexpr int64_t per_word = 4;
  static constexpr bool scaled = true, may_be_native = HEADROOM_X86;
  static constexpr uint32_t left_offset = 0x80808080;
  static bool native() { return has_vnni(); }

  // As integers, the bits of magnitudes are in the same order, with NaN the largest.
  static HWY_INLINE Floats measure(Floats size, Floats x) {
    return from_bits(hn::Max(bits_of(size).v, bits_of(absolute(x)).v));
  }
  static HWY_INLINE Floats merge(Floats size) {
    return from_bits(hn::MaxOfLanes(WordTag(), bits_of(size).v));
  }
  static HWY_INLINE Floats unit(Floats size) { return size * (1.0F / 127) + 1e-36F; }

  template <bool Native>
  static HWY_INLINE Sum dot(Sum sum, Words a, Words b) {
#if HEADROOM_X86
    if constexpr (Native) {
      asm(HEADROOM_VNNI("vpdpbusd") : "+v"(sum.v.raw) : "v"(a.v.raw), "v"(b.v.raw));
      return sum;
    }
#endif
    for (int i = 0; i < per_word; ++i) sum = sum + ((a >> (8 * i)) & 0xFFU) * field_of(b, 8, i);
    return sum;
  }
};

template <class T>
using PlainFormat = std::conditional_t<std::is_same_v<T, float>, Fp32Format, Bf16Format>;

#undef HEADROOM_VNNI
#undef HEADROOM_X86
