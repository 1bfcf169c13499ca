#pragma once

// Arrays in the machine's memory, and their comparison with a float64 reference.

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tests/ops/cuda/machine.h"

namespace headroom::ops::testing {

using Numbers = std::vector<double>;

constexpr Scalar all_types[] = {Scalar::f32, Scalar::bf16, Scalar::f16};
std::string name(Scalar type);

// Normally distributed.
Numbers random_numbers(int64_t count, double deviation = 1, double mean = 0);
std::vector<int32_t> random_integers(int64_t count, int32_t limit);

// Ends exactly where its allocation does, and starts `offset` bytes into it.
class Buffer {
 public:
  Buffer(const void* contents, size_t bytes, size_t offset = 0);
  template <class T>
  explicit Buffer(const std::vector<T>& values) : Buffer(values.data(), values.size() * sizeof(T)) {}

  template <class T = void>
  [[nodiscard]] T* data() const {
    return static_cast<T*>(start_);
  }

 private:
  std::unique_ptr<void, decltype(&release)> memory_;
  void* start_;
};

class Array {
 public:
  // A misaligned array starts one element after a 16-byte boundary.
  Array(Scalar type, const Numbers& values, bool misaligned = false);
  static Array poisoned(Scalar type, int64_t count);

  // What it held at first, after rounding.
  double operator[](int64_t i) const { return initial_[i]; }
  [[nodiscard]] const Numbers& initial() const { return initial_; }

  [[nodiscard]] Numbers read() const;
  [[nodiscard]] Scalar type() const { return type_; }
  [[nodiscard]] void* data(int64_t first = 0) const;
  [[nodiscard]] float* floats() const { return buffer_.data<float>(); }

 private:
  Scalar type_;
  Buffer buffer_;
  Numbers initial_;
};

struct Tolerance {
  double roundings = 1;  // of the array's type, relative to the element
  double floor = 2e-5;   // relative to the root mean square of all elements
};

// Where `expected` is NaN, the poison must be untouched.
::testing::AssertionResult matches(const Array& actual, const Numbers& expected, Tolerance tolerance = {});

// The relative error of one rounding to `type`. For fp32 it allows for the approximate instructions too.
double rounding(Scalar type);
// `x` as a 16-bit `type` holds it.
double rounded(Scalar type, double x);

// Random keys for `rows` rows, and the contract's mask. A rate of 0 has no keys.
class DropoutMask {
 public:
  DropoutMask(int64_t rows, double rate);
  [[nodiscard]] raw::Dropout arguments() const { return arguments_; }
  // What an element is multiplied by.
  double operator()(int64_t row, int64_t column) const;
  double operator()(int64_t row, int64_t head, int64_t key) const;

 private:
  std::vector<int32_t> keys_;
  Buffer buffer_;
  raw::Dropout arguments_;
};

}  // namespace headroom::ops::testing
