#include "ops/parameters.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <cmath>
#include <numeric>

#include "runtime/random.h"

namespace headroom::ops {
namespace {

auto kind_of(const Parameters::Entry& entry) {
  return std::tuple(entry.rate, entry.spec.decays, entry.spec.linear);
}

}  // namespace

int64_t Parameters::Entry::size() const {
  // An adapter is never an output layer, and rows of padding would be most of it.
  if (spec.adapter) return padded_rows(c10::multiply_integers(spec.shape));
  return padded_rows(spec.shape.front()) * c10::multiply_integers(spec.shape.begin() + 1, spec.shape.end());
}

const Parameter& Parameters::add(ParameterSpec spec) {
  return entries_.emplace_back(Entry{.spec = std::move(spec)}).parameter;
}

int64_t Parameters::count() const {
  int64_t total = 0;
  for (const Entry& entry : entries_)
    total += entry.spec.adapter ? 0 : c10::multiply_integers(entry.spec.shape);
  return total;
}

int64_t Parameters::trained_count() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.rate > 0 ? c10::multiply_integers(entry.spec.shape) : 0;
  return total;
}

int64_t Parameters::flat_size() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.size();
  return total;
}

int64_t Parameters::trained_size() const {
  int64_t total = 0;
  for (const Entry& entry : entries_) total += entry.rate > 0 ? entry.size() : 0;
  return total;
}

int64_t Parameters::bytes(at::ScalarType type, bool trained) const {
  return flat_size() * (type == at::kFloat ? 4 : 6) + (trained ? 4 * trained_size() : 0);
}

void Parameters::set_rates(const std::function<double(const std::string&)>& rate_of) {
  for (Entry& entry : entries_) entry.rate = rate_of(entry.spec.name);
}

void Parameters::add_adapters(int64_t rank, double scale,
                              const std::function<bool(const std::string&)>& spared) {
  for (size_t i = 0, own = entries_.size(); i < own; ++i) {
    Entry& entry = entries_[i];
    if (spared(entry.spec.name)) continue;
    const double rate = std::exchange(entry.rate, 0);
    if (!entry.spec.linear || rate == 0) continue;
    const auto factor = [&](const char* suffix, std::vector<int64_t> shape,
                            double deviation) -> const Parameter& {
      const ParameterSpec spec{.name = entry.spec.name + suffix,
                               .shape = std::move(shape),
                               .deviation = deviation,
                               .decays = true,
                               .adapter = true};
      return entries_.emplace_back(Entry{.spec = spec, .rate = rate}).parameter;
    };
    const int64_t outputs = entry.spec.shape[0], inputs = entry.spec.shape[1];
    // The deviation of PEFT's uniform draw, so that its rates carry over.
    adapters_.push_back({factor(".lora_down", {rank, inputs}, 1 / std::sqrt(3 * inputs)),
                         factor(".lora_up", {outputs, rank}, 0), scale});
    entry.parameter.adapter = &adapters_.back();
  }
}

Tensor Parameters::view(const Tensor& buffer, const Entry& entry) {
  return buffer.narrow(0, entry.offset, c10::multiply_integers(entry.spec.shape)).view(entry.spec.shape);
}

std::vector<size_t> Parameters::flat_order() const {
  std::vector<size_t> order(entries_.size());
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return kind_of(entries_[i]); });
  return order;
}

std::vector<int64_t> Parameters::split(int64_t parts) const {
  const int64_t total = trained_size();
  std::vector<int64_t> bounds{0};
  int64_t offset = 0;
  for (const size_t i : flat_order()) {
    if (offset == total) break;
    const int64_t left = parts + 1 - std::ssize(bounds), taken = offset - bounds.back();
    if (left > 1 && taken > 0 && taken + entries_[i].size() / 2 > (total - bounds.back()) / left)
      bounds.push_back(offset);
    offset += entries_[i].size();
  }
  bounds.resize(parts + 1, total);
  return bounds;
}

void Parameters::allocate(at::Device device, at::ScalarType type, bool trained, bool copies) {
  // What an earlier attempt got goes first.
  flat_ = {};
  for (Entry& entry : entries_) entry.parameter = {.adapter = entry.parameter.adapter};
  const auto master = at::TensorOptions(device).dtype(master_type(type));
  flat_.value = at::zeros({flat_size()}, master);
  flat_.copy =
      type == master_type(type) ? flat_.value : at::empty({copies ? flat_size() : 0}, master.dtype(type));
  flat_.gradient = trained ? at::zeros({trained_size()}, master) : Tensor();

  groups_.clear();
  int64_t offset = 0;
  for (const size_t i : flat_order()) {
    Entry& entry = entries_[i];
    const auto [rate, decays, linear] = kind_of(entry);
    entry.offset = std::exchange(offset, offset + entry.size());
    entry.parameter = {view(flat_.value, entry),
                       flat_.copy.numel() > 0 ? view(flat_.copy, entry) : flat_.copy,
                       trained && rate > 0 ? view(flat_.gradient, entry) : Tensor(), entry.parameter.adapter};
    if (rate == 0) continue;
    if (groups_.empty() ||
        std::tie(groups_.back().rate, groups_.back().decays, groups_.back().linear) != kind_of(entry))
      groups_.push_back({entry.offset, offset, decays, linear, rate});
    groups_.back().end = offset;
  }
}

void Parameters::drop_copies() {
  if (!flat_.copy.defined() || flat_.copy.is_same(flat_.value)) return;
  flat_.copy = flat_.copy.new_empty({0});
  for (Entry& entry : entries_) entry.parameter.copy = flat_.copy;
}

// Drawn on the CPU in fp32, so that a seed gives the same model on every device.
void Parameters::initialise(size_t index, uint64_t seed) {
  const ParameterSpec& spec = entries_[index].spec;
  const Tensor& value = entries_[index].parameter.value;
  const auto generator = at::detail::createCPUGenerator(random_bits(seed, Stream::weights, index));
  const bool in_place = value.is_cpu() && value.scalar_type() == at::kFloat;
  value.copy_(
      (in_place ? value : at::empty(spec.shape, at::kFloat)).normal_(spec.mean, spec.deviation, generator));
}

void Parameters::initialise(uint64_t seed) {
  for (size_t i = 0; i < entries_.size(); ++i) initialise(i, seed);
  refresh_copies();
}

void Parameters::reset_adapters(uint64_t seed) {
  if (adapters_.empty()) return;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (entries_[i].spec.adapter) initialise(i, seed);
  }
  refresh_copies();
}

void Parameters::refresh_copies() {
  if (flat_.copy.numel() > 0) flat_.copy.copy_(flat_.value);
}

std::map<std::string, Tensor> Parameters::values() const {
  std::map<std::string, Tensor> values;
  for (const Entry& entry : entries_) {
    if (!entry.spec.adapter) values[entry.spec.name] = entry.parameter.value;
  }
  return values;
}

Tensor Parameters::merged(const Tensor& view) const {
  if (!view.is_alias_of(flat_.value)) return view;
  for (const Entry& entry : entries_) {
    const Adapter* adapter = entry.parameter.adapter;
    const int64_t start = view.storage_offset() - entry.offset;
    if (adapter == nullptr || start < 0 || start >= entry.size()) continue;
    return entry.parameter.value.addmm(adapter->up.value, adapter->down.value, 1, adapter->scale)
        .as_strided(view.sizes(), view.strides(), start);
  }
  return view;
}

std::map<std::string, Tensor> Parameters::unmerged() const {
  std::map<std::string, Tensor> tensors;
  for (const Entry& entry : entries_) {
    if (entry.spec.adapter || entry.parameter.adapter != nullptr)
      tensors[entry.spec.name] = entry.parameter.value;
  }
  return tensors;
}

}  // namespace headroom::ops
