#include "ops/parameters.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <set>

#include "runtime/random.h"

namespace headroom::ops {
namespace {

int64_t padded_size(const ParameterSpec& spec) {
  return padded_rows(spec.shape.front()) * c10::multiply_integers(spec.shape.begin() + 1, spec.shape.end());
}

}  // namespace

const Parameter& Parameters::add(ParameterSpec spec) {
  return entries_.emplace_back(Entry{.spec = std::move(spec)}).parameter;
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += c10::multiply_integers(entry.spec.shape);
  return total;
}

int64_t Parameters::flat_size() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += padded_size(entry.spec);
  return total;
}

int64_t Parameters::trained_size() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.rate > 0 ? padded_size(entry.spec) : 0;
  return total;
}

int64_t Parameters::bytes(at::ScalarType type, bool trained) const {
  return flat_size() * (type == at::kFloat ? 4 : 6) + (trained ? 4 * trained_size() : 0);
}

void Parameters::set_rates(const std::function<double(const std::string&)>& rate_of) {
  for (Entry& entry : entries_) entry.rate = rate_of(entry.spec.name);
}

Tensor Parameters::view(const Tensor& buffer, const Entry& entry) {
  return buffer.narrow(0, entry.offset, c10::multiply_integers(entry.spec.shape)).view(entry.spec.shape);
}

void Parameters::allocate(at::Device device, at::ScalarType type, bool trained) {
  const auto master = at::TensorOptions(device).dtype(master_type(type));
  flat_.value = at::zeros({flat_size()}, master);
  flat_.copy = type == master_type(type) ? flat_.value : at::empty({flat_size()}, master.dtype(type));
  flat_.gradient = trained ? at::zeros({trained_size()}, master) : Tensor();

  groups_.clear();
  int64_t offset = 0;
  std::set<std::pair<double, bool>, std::greater<>> kinds;
  for (const Entry& entry : entries_) kinds.emplace(entry.rate, entry.spec.decays);
  for (const auto& [rate, decays] : kinds) {
    const int64_t begin = offset;
    for (Entry& entry : entries_) {
      if (entry.rate != rate || entry.spec.decays != decays) continue;
      entry.offset = std::exchange(offset, offset + padded_size(entry.spec));
      entry.parameter = {view(flat_.value, entry), view(flat_.copy, entry),
                         trained && rate > 0 ? view(flat_.gradient, entry) : Tensor()};
    }
    if (rate > 0) groups_.push_back({begin, offset, decays, rate});
  }
}

void Parameters::initialise(uint64_t seed) {
  // Drawn on the CPU in fp32, so that a seed gives the same model on every device.
  for (size_t i = 0; i < entries_.size(); ++i) {
    const ParameterSpec& spec = entries_[i].spec;
    const auto generator = at::detail::createCPUGenerator(random_bits(seed, Stream::weights, i));
    entries_[i].parameter.value.copy_(
        at::empty(spec.shape, at::kFloat).normal_(spec.mean, spec.deviation, generator));
  }
  refresh_copies();
}

void Parameters::refresh_copies() { flat_.copy.copy_(flat_.value); }

}  // namespace headroom::ops
