#pragma once

#include <ATen/core/Tensor.h>

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace headroom::ops {

using at::Tensor;

// Values, gradients and sums are fp32, except in the tests' float64 oracle.
inline at::ScalarType master_type(at::ScalarType type) {
  return type == at::kDouble ? at::kDouble : at::kFloat;
}

struct Adapter;

// Three views into flat buffers. An op adds into `gradient` itself, and returns none to autograd.
struct Parameter {
  Tensor value;
  Tensor copy;      // `value` in the precision of the products; of that type but empty, if none is kept
  Tensor gradient;  // undefined if it is not trained
  const Adapter* adapter = nullptr;

  // The copy, made now if none is kept.
  [[nodiscard]] Tensor operand() const {
    return copy.defined() && copy.numel() == 0 ? value.to(copy.scalar_type()) : copy;
  }
};

// LoRA (Hu et al. 2021): a frozen matrix acts as if scale * up * down were added to it.
struct Adapter {
  const Parameter& down;  // [rank, inputs]
  const Parameter& up;    // [outputs, rank]
  double scale;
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
  bool linear = false;   // the matrix of an ops::linear, which can take an adapter, or Muon's steps
  bool adapter = false;  // a factor of one, and no part of the model that is exported
};

// A model's parameters. Modules declare theirs, which costs no memory until `allocate`.
class Parameters {
 public:
  struct Entry {
    ParameterSpec spec;
    Parameter parameter;
    int64_t offset = 0;  // in the flat buffers
    double rate = 1;     // its share of the learning rate; 0: frozen

    // In the flat buffers.
    [[nodiscard]] int64_t size() const;
  };

  // Parameters that the optimizer treats alike, which are one run of the flat buffers.
  struct Group {
    int64_t begin, end;
    bool decays, linear;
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

  // After `set_rates`. Freezes all but what `spared` names. Each linear matrix among them gets an adapter,
  // which learns in its stead.
  void add_adapters(int64_t rank, double scale, const std::function<bool(const std::string& name)>& spared);

  // Without `copies`, ops convert a matrix each time that they use it.
  void allocate(at::Device device, at::ScalarType type, bool trained, bool copies = true);
  void drop_copies();
  void initialise(uint64_t seed);
  // Makes the adapters add nothing, and ready to learn.
  void reset_adapters(uint64_t seed);
  // Call after writing to values.
  void refresh_copies();

  // The model's own, by name: no adapter's factors.
  [[nodiscard]] std::map<std::string, Tensor> values() const;
  // A view of one of those, with its adapter added in a temporary. Any other tensor is returned as it is.
  [[nodiscard]] Tensor merged(const Tensor& view) const;
  [[nodiscard]] auto merger() const { return std::bind_front(&Parameters::merged, this); }
  // By name, what merging loses: the adapters' factors, and the matrices without them.
  [[nodiscard]] std::map<std::string, Tensor> unmerged() const;

  [[nodiscard]] int64_t count() const;
  [[nodiscard]] int64_t trained_count() const;
  // What `allocate` takes.
  [[nodiscard]] int64_t bytes(at::ScalarType type, bool trained) const;
  [[nodiscard]] int64_t flat_size() const;
  // Frozen parameters come last in the flat buffers, and the gradient's ends before them.
  [[nodiscard]] int64_t trained_size() const;

  // Cuts the trained ones into runs of the flat buffers of much the same size. Part i is from result[i] to
  // result[i + 1], and may be empty.
  [[nodiscard]] std::vector<int64_t> split(int64_t parts) const;

  [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }
  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  [[nodiscard]] const Parameter& flat() const { return flat_; }
  // An entry's part of any buffer that is laid out like the flat ones.
  static Tensor view(const Tensor& buffer, const Entry& entry);

 private:
  // Indices of the entries, as the flat buffers hold them.
  [[nodiscard]] std::vector<size_t> flat_order() const;
  void initialise(size_t index, uint64_t seed);

  std::deque<Entry> entries_;
  std::deque<Adapter> adapters_;
  std::vector<Group> groups_;
  Parameter flat_;
  uint32_t sites_ = 0;
};

}  // namespace headroom::ops
