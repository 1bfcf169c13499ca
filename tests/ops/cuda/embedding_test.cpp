#include "tests/ops/cuda/arrays.h"

namespace headroom::ops::testing {
namespace {

struct Case {
  int64_t count, width;
  int32_t vocabulary;
  double dropout = 0;
  bool misaligned = false;
};

struct Inputs {
  static constexpr int32_t longest = 11;
  static constexpr float scale = 1.5F;

  Case shape;
  std::vector<int32_t> ids = random_integers(shape.count, shape.vocabulary);
  std::vector<int32_t> places = random_integers(shape.count, longest);
  Buffer id_buffer{ids};
  Buffer place_buffer{places};
  Array tokens{Scalar::f32, random_numbers(shape.width * shape.vocabulary), shape.misaligned};
  Array positions{Scalar::f32, random_numbers(shape.width * longest)};
  DropoutMask mask{shape.count, shape.dropout};

  [[nodiscard]] raw::Embedding call(const Array& rows) const {
    return {shape.count,
            shape.width,
            id_buffer.data<int32_t>(),
            place_buffer.data<int32_t>(),
            tokens.floats(),
            positions.floats(),
            scale,
            mask.arguments(),
            rows.floats()};
  }
  // Element i of the rows comes from these elements of the tables.
  [[nodiscard]] int64_t token(int64_t i) const {
    return ids[i / shape.width] * shape.width + i % shape.width;
  }
  [[nodiscard]] int64_t position(int64_t i) const {
    return places[i / shape.width] * shape.width + i % shape.width;
  }
  [[nodiscard]] double kept(int64_t i) const { return mask(i / shape.width, i % shape.width); }
};

TEST(Embedding, Forward) {
  for (const Case& shape :
       {Case{0, 8, 5}, {1, 1, 1}, {37, 13, 9, 0.3}, {70, 260, 600, 0.1}, {5, 16, 7, 0, true}}) {
    const Inputs in{shape};
    const Array rows = Array::poisoned(Scalar::f32, shape.count * shape.width);
    kernels().embedding(in.call(rows), nullptr);
    Numbers expected = rows.initial();
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      expected[i] = (Inputs::scale * in.tokens[in.token(i)] + in.positions[in.position(i)]) * in.kept(i);
    }
    EXPECT_TRUE(matches(rows, expected)) << shape.count << " x " << shape.width;
  }
}

TEST(Embedding, Backward) {
  for (const Case& shape : {Case{0, 8, 5}, {70, 260, 600, 0.1}, {4200, 3, 2}}) {
    SCOPED_TRACE(::testing::Message() << shape.count << " x " << shape.width);
    const Inputs in{shape};
    const Array rows(Scalar::f32, random_numbers(shape.count * shape.width));
    Numbers tokens = in.tokens.initial();
    Numbers positions = in.positions.initial();
    for (int64_t i = 0; i < shape.count * shape.width; ++i) {
      tokens[in.token(i)] += Inputs::scale * rows[i] * in.kept(i);
      positions[in.position(i)] += rows[i] * in.kept(i);
    }
    raw::Embedding call = in.call(rows);
    call.positions = nullptr;
    kernels().embedding_backward(call, nullptr);
    EXPECT_TRUE(matches(in.tokens, tokens));
    call = in.call(rows);
    call.tokens = nullptr;
    kernels().embedding_backward(call, nullptr);
    EXPECT_TRUE(matches(in.positions, positions));
  }
}

}  // namespace
}  // namespace headroom::ops::testing
