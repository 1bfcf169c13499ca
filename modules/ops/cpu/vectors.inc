// Highway's vectors with the operators of float and uint32_t, and their loads and stores.

namespace hn = hwy::HWY_NAMESPACE;

#define HEADROOM_FORMULA HWY_INLINE

using FloatTag = hn::ScalableTag<float>;
using WordTag = hn::Rebind<uint32_t, FloatTag>;
using IntTag = hn::Rebind<int32_t, FloatTag>;
using HalfTag = hn::Rebind<uint16_t, FloatTag>;
constexpr int64_t lanes = hn::MaxLanes(FloatTag());
constexpr float infinity = std::numeric_limits<float>::infinity();

struct Floats {
  hn::Vec<FloatTag> v;
  HWY_INLINE Floats(hn::Vec<FloatTag> vector) : v(vector) {}
  HWY_INLINE Floats(float value = 0) : v(hn::Set(FloatTag(), value)) {}
};

struct Words {
  hn::Vec<WordTag> v;
  HWY_INLINE Words(hn::Vec<WordTag> vector) : v(vector) {}
  HWY_INLINE Words(uint32_t value = 0) : v(hn::Set(WordTag(), value)) {}
};

HWY_INLINE Floats operator+(Floats a, Floats b) { return hn::Add(a.v, b.v); }
HWY_INLINE Floats operator-(Floats a, Floats b) { return hn::Sub(a.v, b.v); }
HWY_INLINE Floats operator*(Floats a, Floats b) { return hn::Mul(a.v, b.v); }
HWY_INLINE Floats fast_divide(Floats a, Floats b) { return hn::Div(a.v, b.v); }
HWY_INLINE Floats square_root(Floats x) { return hn::Sqrt(x.v); }
HWY_INLINE Floats absolute(Floats x) { return hn::Abs(x.v); }
HWY_INLINE Floats larger(Floats a, Floats b) { return hn::Max(a.v, b.v); }
HWY_INLINE float lane_sum(Floats x) { return hn::GetLane(hn::SumOfLanes(FloatTag(), x.v)); }
HWY_INLINE float lane_max(Floats x) { return hn::GetLane(hn::MaxOfLanes(FloatTag(), x.v)); }
HWY_INLINE Floats if_positive(Floats x, Floats yes, Floats no) {
  return hn::IfThenElse(hn::Gt(x.v, Floats().v), yes.v, no.v);
}

HWY_INLINE Words operator+(Words a, Words b) { return hn::Add(a.v, b.v); }
HWY_INLINE Words operator*(Words a, Words b) { return a.v * b.v; }
HWY_INLINE Words operator^(Words a, Words b) { return hn::Xor(a.v, b.v); }
HWY_INLINE Words operator&(Words a, Words b) { return hn::And(a.v, b.v); }
HWY_INLINE Words operator>>(Words x, int bits) { return hn::ShiftRightSame(x.v, bits); }
HWY_INLINE Words operator<<(Words x, int bits) { return hn::ShiftLeftSame(x.v, bits); }
HWY_INLINE Words bits_of(Floats x) { return hn::BitCast(WordTag(), x.v); }
HWY_INLINE Floats from_bits(Words x) { return hn::BitCast(FloatTag(), x.v); }

// Good to 2e-7. Exactly 0 from -88 down, finite from 88 up, and NaN for NaN.
HWY_INLINE Floats fast_exp(Floats x) {
  x = hn::Min(Floats(88.0F).v, larger(-88.0F, x).v);  // x86 returns the second operand if either is NaN
  constexpr float shifter = 0x1.8p23F + 127;          // leaves round(x / ln 2) + 127 in the low bits
  const Floats shifted = x * 1.44269504F + shifter;
  const Floats power = shifted - shifter;
  const Floats r = x - power * 0.693359375F + power * 2.12194440e-4F;  // ln 2 in two parts
  const Floats high = 1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720)));
  return (1.0F + r * (1.0F + r * (0.5F + r * high))) * from_bits(bits_of(shifted) << 23);
}

HWY_INLINE Words load_halves(const Bf16* source) {
  return hn::PromoteTo(WordTag(), hn::LoadU(HalfTag(), &source->bits));
}
HWY_INLINE Floats load(const float* source) { return hn::LoadU(FloatTag(), source); }
HWY_INLINE Floats load(const Bf16* source) { return from_bits(load_halves(source) << 16); }
HWY_INLINE void store(Floats x, float* destination) { hn::StoreU(x.v, FloatTag(), destination); }

// Rounds to the nearest, ties to even. Highway 1.0's own conversion truncates.
HWY_INLINE void store(Floats x, Bf16* destination) {
#if HWY_TARGET == HWY_AVX3
  if (HWY_LIKELY(converts_bf16)) {
    hn::Vec<HalfTag> halves;
    asm volatile("vcvtneps2bf16 %1, %0" : "=v"(halves.raw) : "v"(x.v.raw));
    return hn::StoreU(halves, HalfTag(), &destination->bits);
  }
#endif
  const Words bits = bits_of(x);
  const Words rounded = (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
  hn::StoreU(hn::TruncateTo(HalfTag(), rounded.v), HalfTag(), &destination->bits);
}

HWY_INLINE Words load_words(const char* source) {
  return bits_of(load(reinterpret_cast<const float*>(source)));
}
HWY_INLINE void store_words(Words x, char* destination) {
  store(from_bits(x), reinterpret_cast<float*>(destination));
}

// A place in a row: a whole vector's worth, or what is left at the end, which loads as if zeros followed.
template <bool Whole>
struct Place {
  int64_t column;
  int64_t count;

  template <class T>
  HWY_INLINE Floats get(const T* row) const {
    if constexpr (Whole) return load(row + column);
    T padded[lanes] = {};
    std::memcpy(padded, row + column, count * sizeof(T));
    return load(padded);
  }

  template <class T>
  HWY_INLINE void set(T* row, Floats x) const {
    if constexpr (Whole) return store(x, row + column);
    T padded[lanes];
    store(x, padded);
    std::memcpy(row + column, padded, count * sizeof(T));
  }

  HWY_INLINE void add(float* row, Floats x) const { set(row, get(row) + x); }

  // `x` within the row, and `outside` past its end.
  [[nodiscard]] HWY_INLINE Floats within(Floats x, float outside) const {
    if constexpr (Whole) return x;
    return hn::IfThenElse(hn::FirstN(FloatTag(), count), x.v, Floats(outside).v);
  }
};

// Calls visit(place) along a row. Mark `visit` HEADROOM_INLINED, or its vectors pass through memory.
#define HEADROOM_INLINED __attribute__((always_inline)) HWY_ATTR
template <class Visit>
HWY_INLINE void along(int64_t width, Visit visit) {
  int64_t column = 0;
  for (; column + lanes <= width; column += lanes) visit(Place<true>{column, lanes});
  if (column < width) visit(Place<false>{column, width - column});
}

// Calls visit(0) to visit(Count - 1), with no loop left, so that arrays of vectors stay in registers.
template <int Count, class Visit>
HWY_INLINE void unrolled(Visit visit) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(visit);
    visit(Count - 1);
  }
}

constexpr int64_t divide_up(int64_t x, int64_t step) { return (x + step - 1) / step; }
constexpr int64_t round_up(int64_t x, int64_t step) { return divide_up(x, step) * step; }
