// The instructions of hardware.cuh, as the PTX manual lays out their operands.

#include <array>
#include <cstring>
#include <vector>

#include "ops/cuda/hardware.cuh"
#include "tests/ops/cuda/short_floats.h"

namespace headroom::ops::cuda {
namespace {

using Lanes = std::span<void* const, 32>;
using testing::bfloat_format;
using testing::half_format;

template <class Operands>
Operands& of(Lanes lanes, int lane) {
  return *static_cast<Operands*>(lanes[lane]);
}

void require_ampere() {
  if (!ampere()) emulator::fail("an sm_80 instruction on sm_75");
}

void require_aligned(const void* pointer) {
  if (reinterpret_cast<uintptr_t>(pointer) % 16 != 0) emulator::fail("a misaligned address");
}

// Each of a format's values, by its bits.
std::vector<float> value_table(testing::ShortFloat format) {
  std::vector<float> values(1 << 16);
  for (size_t bits = 0; bits < values.size(); ++bits) values[bits] = static_cast<float>(format.decode(bits));
  return values;
}

const float* values_of(Half /*type*/) {
  static const std::vector<float> values = value_table(half_format);
  return values.data();
}
const float* values_of(BFloat16 /*type*/) {
  static const std::vector<float> values = value_table(bfloat_format);
  return values.data();
}

struct Product {
  const float* values;
  float* c;
  std::array<uint32_t, 4> a;
  std::array<uint32_t, 2> b;
};

template <int K>
void multiply(Lanes lanes) {
  float a[16][K];
  float b[K][8];
  for (int lane = 0; lane < 32; ++lane) {
    const auto& own = of<Product>(lanes, lane);
    for (int i = 0; i < K / 4; ++i) {
      const int k = i / 2 * 8 + lane % 4 * 2 + i % 2;
      const auto value = [&](uint32_t word) { return own.values[(word >> (i % 2 * 16)) & 0xFFFF]; };
      a[lane / 4][k] = value(own.a[i / 2 * 2UL]);
      a[lane / 4 + 8][k] = value(own.a[i / 2 * 2UL + 1]);
      b[k][lane / 4] = value(own.b[i / 2]);
    }
  }
  float c[16][8] = {};
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < K; ++k) {
      for (int column = 0; column < 8; ++column) c[row][column] += a[row][k] * b[k][column];
    }
  }
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 4; ++i)
      of<Product>(lanes, lane).c[i] += c[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

void multiply_k16(Product product) {
  require_ampere();
  emulator::warp_instruction(multiply<16>, &product);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the names are CUDA's.
void __syncwarp() {
  emulator::warp_instruction([](Lanes) {}, nullptr);
}

float __shfl_xor_sync(uint32_t /*mask*/, float x, int distance) {
  struct Shuffle {
    float sent, received;
    int distance;
  } own{x, 0, distance};
  emulator::warp_instruction(
      [](Lanes lanes) {
        for (int lane = 0; lane < 32; ++lane) {
          auto& shuffle = of<Shuffle>(lanes, lane);
          shuffle.received = of<Shuffle>(lanes, lane ^ shuffle.distance).sent;
        }
      },
      &own);
  return own.received;
}

uint32_t __ballot_sync(uint32_t /*mask*/, uint32_t predicate) {
  emulator::warp_instruction(
      [](Lanes lanes) {
        uint32_t votes = 0;
        for (int lane = 0; lane < 32; ++lane) votes |= (of<uint32_t>(lanes, lane) != 0 ? 1U : 0U) << lane;
        for (int lane = 0; lane < 32; ++lane) of<uint32_t>(lanes, lane) = votes;
      },
      &predicate);
  return predicate;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

float2 widen_pair(Half type, uint32_t word) {
  return {values_of(type)[word & 0xFFFF], values_of(type)[word >> 16]};
}

uint32_t narrow_pair(Half /*type*/, float x, float y) {
  return half_format.encode(x) | uint32_t{half_format.encode(y)} << 16;
}

uint32_t narrow_pair_on_ampere(BFloat16 /*type*/, float x, float y) {
  require_ampere();
  return bfloat_format.encode(x) | uint32_t{bfloat_format.encode(y)} << 16;
}

void start_copy(void* shared, const void* global, bool valid) {
  require_ampere();
  require_aligned(shared);
  require_aligned(global);
  emulator::start_copy(shared, valid ? global : nullptr);
}

void finish_copies() {
  require_ampere();
  emulator::finish_copies();
}

void load_transposed(uint32_t (&words)[4], const void* shared) {
  struct Load {
    std::array<uint16_t, 8> row;
    uint32_t* words;
  } own{{}, words};
  require_aligned(shared);
  std::memcpy(own.row.data(), shared, sizeof(own.row));
  emulator::warp_instruction(
      [](Lanes lanes) {
        for (int lane = 0; lane < 32; ++lane) {
          for (int matrix = 0; matrix < 4; ++matrix) {
            const int row = 8 * matrix + lane % 4 * 2;
            of<Load>(lanes, lane).words[matrix] =
                of<Load>(lanes, row).row[lane / 4] | uint32_t{of<Load>(lanes, row + 1).row[lane / 4]} << 16;
          }
        }
      },
      &own);
}

void multiply_k8(Half type, float (&c)[4], uint32_t a0, uint32_t a1, uint32_t b) {
  Product product{values_of(type), c, {a0, a1}, {b}};
  emulator::warp_instruction(multiply<8>, &product);
}

void multiply_k16(Half type, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  multiply_k16({values_of(type), c, std::to_array(a), {b0, b1}});
}

void multiply_k16(BFloat16 type, float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  multiply_k16({values_of(type), c, std::to_array(a), {b0, b1}});
}

}  // namespace headroom::ops::cuda
