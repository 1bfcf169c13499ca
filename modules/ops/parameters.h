#pragma once

#include <ATen/core/Tensor.h>

#include <deque>
#include <functional>
#include <string>
#include <vector>

namespace headroom::ops {

using at::Tensor;

// Values, gradients and sums are fp32, except in the tests' float64 oracle.
inline at::ScalarType master_type(at::ScalarType type) {
  return type == at::kDouble ? at::kDouble : at::kFloat;
}

// Three views into flat buffers. An op adds into `gradient` itself, and returns none to autograd.
struct Parameter {
  Tensor value;
  Tensor copy;      // `value` in the precision of the products
  Tensor gradient;  // undefined if it is not trained
};

// A matrix's rows are followed by rows of zeros up to a multiple of this, which suits tensor cores.
constexpr int64_t row_padding = 64;
constexpr int64_t padded_rows(int64_t rows) { return (rows + row_padding - 1) / row_padding * row_padding; }

struct ParameterSpec {
  std::string name;
  std::vector<int64_t> shape;  // a matrix is [outputs, inputs]
  double mean = 0;             // of the initial values, which are normal
  double deviation = 0;
  bool decays = false;
};

// A model's parameters. Modules declare theirs, which costs no memory until `allocate`.
class Parameters {
 public:
  struct Entry {
    ParameterSpec spec;
    Parameter parameter;
    int64_t offset = 0;  // in the flat buffers
    double rate = 1;     // its share of the learning rate; 0: frozen
  };

  // Parameters that the optimizer treats alike, which are one run of the flat buffers.
  struct Group {
    int64_t begin, end;
    bool decays;
    double rate;
  };

  Parameters() = default;
  Parameters(const Parameters&) = delete;
  Parameters& operator=(const Parameters&) = delete;

  const Parameter& add(ParameterSpec spec);

  // Numbers the places where the model drops out, so that each has its own mask.
  uint32_t add_dropout_site() { return sites_++; }

  // Before `allocate`. A frozen parameter gets no gradient and no moments.
  void set_rates(const std::function<double(const std::string& name)>& rate_of);

  void allocate(at::Device device, at::ScalarType type, bool trained);
  void initialise(uint64_t seed);
  // Call after writing to values.
  void refresh_copies();

  [[nodiscard]] int64_t count() const;
  // What `allocate` takes.
  [[nodiscard]] int64_t bytes(at::ScalarType type, bool trained) const;
  [[nodiscard]] int64_t flat_size() const;
  // Frozen parameters come last in the flat buffers, and the gradient's ends before them.
  [[nodiscard]] int64_t trained_size() const;

  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  [[nodiscard]] const Parameter& flat() const { return flat_; }
  // An entry's part of any buffer that is laid out like the flat ones.
  static Tensor view(const Tensor& buffer, const Entry& entry);

 private:
  std::deque<Entry> entries_;
  std::vector<Group> groups_;
  Parameter flat_;
  uint32_t sites_ = 0;
};

}  // namespace headroom::ops
