#include "tests/ops/cuda/arrays.h"

#include <cmath>
#include <map>
#include <random>

#include "tests/ops/cuda/short_floats.h"

namespace headroom::ops::testing {
namespace {

// Only the hash is used: it is the definition of the mask. The tests have their own maths for the rest.
namespace formulas {
using Floats = float;
using Words = uint32_t;
float fast_exp(float x) { return std::exp(x); }
float square_root(float x) { return std::sqrt(x); }
float absolute(float x) { return std::abs(x); }
float fast_divide(float a, float b) { return a / b; }
float if_positive(float x, float yes, float no) { return x > 0 ? yes : no; }
#define HEADROOM_FORMULA [[maybe_unused]] inline
#include "ops/formulas.inc"
}  // namespace formulas

// Starts again with each test, so that a test run alone sees the same numbers.
std::mt19937& generator() {
  static std::map<const void*, std::mt19937> generators;
  return generators[::testing::UnitTest::GetInstance()->current_test_info()];
}

size_t size_of(Scalar type) { return type == Scalar::f32 ? 4 : 2; }
ShortFloat format_of(Scalar type) { return type == Scalar::f16 ? half_format : bfloat_format; }

Buffer encode(Scalar type, const Numbers& values, size_t offset) {
  if (type == Scalar::f32)
    return {std::vector<float>(values.begin(), values.end()).data(), 4 * values.size(), offset};
  std::vector<uint16_t> bits(values.size());
  std::ranges::transform(values, bits.begin(), [&](double x) { return format_of(type).encode(x); });
  return {bits.data(), 2 * bits.size(), offset};
}

template <class T>
std::vector<T> fetch(const Buffer& buffer, size_t count) {
  std::vector<T> values(count);
  if (count > 0) download(values.data(), buffer.data(), count * sizeof(T));
  return values;
}

}  // namespace

std::string name(Scalar type) {
  if (type == Scalar::f32) return "fp32";
  return type == Scalar::f16 ? "fp16" : "bf16";
}

Numbers random_numbers(int64_t count, double deviation, double mean) {
  std::normal_distribution<double> normal(mean, deviation);
  Numbers values(count);
  for (double& value : values) value = normal(generator());
  return values;
}

std::vector<int32_t> random_integers(int64_t count, int32_t limit) {
  std::vector<int32_t> values(count);
  for (int32_t& value : values) value = static_cast<int32_t>(generator()() % limit);
  return values;
}

Buffer::Buffer(const void* contents, size_t bytes, size_t offset)
    : memory_(allocate(std::max<size_t>(bytes + offset, 1)), release),
      start_(static_cast<char*>(memory_.get()) + offset) {
  if (bytes > 0) upload(start_, contents, bytes);
}

Array::Array(Scalar type, const Numbers& values, bool misaligned)
    : type_(type), buffer_(encode(type, values, misaligned ? size_of(type) : 0)), initial_(values.size()) {
  initial_ = read();
}

Array Array::poisoned(Scalar type, int64_t count) { return {type, Numbers(count, NAN)}; }

void* Array::data(int64_t first) const { return buffer_.data<char>() + first * size_of(type_); }

Numbers Array::read() const {
  Numbers values(initial_.size());
  if (type_ == Scalar::f32) {
    std::ranges::copy(fetch<float>(buffer_, values.size()), values.begin());
  } else {
    std::ranges::transform(fetch<uint16_t>(buffer_, values.size()), values.begin(),
                           [&](uint16_t bits) { return format_of(type_).decode(bits); });
  }
  return values;
}

double rounding(Scalar type) {
  return type == Scalar::f32 ? 1e-5 : std::ldexp(1.0, -1 - format_of(type).fraction_bits);
}

double rounded(Scalar type, double x) { return format_of(type).decode(format_of(type).encode(x)); }

::testing::AssertionResult matches(const Array& actual, const Numbers& expected, Tolerance tolerance) {
  const Numbers values = actual.read();
  if (values.size() != expected.size()) return ::testing::AssertionFailure() << "the sizes differ";
  double squares = 0;
  double count = 0;
  for (const double x : expected) {
    if (std::isnan(x)) continue;
    squares += x * x;
    ++count;
  }
  const double smallest_step = actual.type() == Scalar::f16 ? half_format.decode(1) : 0;
  const double floor = tolerance.floor * std::sqrt(squares / std::max(count, 1.0)) + smallest_step;
  const double relative = tolerance.roundings * rounding(actual.type());
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(expected[i])
            ? std::isnan(values[i])
            : std::abs(values[i] - expected[i]) <= relative * std::abs(expected[i]) + floor) {
      continue;
    }
    return ::testing::AssertionFailure()
           << "element " << i << " of " << values.size() << " is " << values[i] << ", not " << expected[i];
  }
  return ::testing::AssertionSuccess();
}

DropoutMask::DropoutMask(int64_t rows, double rate)
    : keys_(random_integers(rows, INT32_MAX)), buffer_(keys_) {
  if (rate == 0) return;
  arguments_ = {.keys = buffer_.data<uint32_t>(),
                .site = 7,
                .threshold = static_cast<uint32_t>(std::ldexp(rate, 32)),
                .scale = static_cast<float>(1 / (1 - rate))};
}

double DropoutMask::operator()(int64_t row, int64_t column) const {
  const uint32_t bits = formulas::dropout_bits(formulas::dropout_row(keys_[row], arguments_.site), column);
  return bits >= arguments_.threshold ? arguments_.scale : 0;
}

double DropoutMask::operator()(int64_t row, int64_t head, int64_t key) const {
  return (*this)(row, formulas::attention_column(head, key));
}

}  // namespace headroom::ops::testing
