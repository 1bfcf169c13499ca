#include "ranks/ranks.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "runtime/error.h"

namespace headroom::ranks {
namespace {

at::Tensor tensor_of(std::span<double> numbers) {
  return at::from_blob(numbers.data(), {std::ssize(numbers)}, at::kDouble);
}

void for_each_part(const at::Tensor& flat, std::span<const int64_t> bounds, const auto& visit) {
  for (int rank = 0; rank + 1 < std::ssize(bounds); ++rank) {
    if (bounds[rank] < bounds[rank + 1]) visit(flat.slice(0, bounds[rank], bounds[rank + 1]), rank);
  }
}

}  // namespace

Ranks::Ranks(std::span<const int> cards, c10::Device device, double patience) {
  if (place_.size == 1 && cards.size() > 1) children_.emplace(place_, cards);
  if (place_.size == 1) return;
  watch_.emplace(place_, children_ ? &*children_ : nullptr, pulse_, patience);
  host_.emplace(place_);
  if (device.is_cuda()) gpu_.emplace(place_, *host_);
  watch_->keep_in_touch(*host_);
}

Ranks::~Ranks() {
  if (rank() == 0) dismiss(1);
}

void Ranks::dismiss(int status) {
  if (watch_) watch_->dismiss(status);
}

void Ranks::use(c10::Device device, const auto& call) const {
  if (size() == 1) return;
  if (device.is_cuda()) return gpu_->together([&] { call(*gpu_); });
  try {
    call(*host_);
  } catch (const std::exception& error) {
    // A rank has ended. The watch finds out which, and ends this one.
    std::this_thread::sleep_for(std::chrono::seconds(10));
    throw Failure("the connection between the ranks broke: {}", error.what());
  }
}

void Ranks::sum(std::span<double> numbers) const { sum(tensor_of(numbers)); }

void Ranks::maximum(std::span<double> numbers) const {
  use(c10::kCPU, [&](const auto& /*link*/) { host_->maximum(tensor_of(numbers)); });
}

int Ranks::find_dissent(std::string_view value) const {
  const auto own = static_cast<double>(std::hash<std::string_view>()(value) >> 12);
  double number = own;
  broadcast(tensor_of({&number, 1}), 0);
  number = number == own ? 0 : rank();
  maximum({&number, 1});
  return static_cast<int>(number);
}

void Ranks::sum(const at::Tensor& tensor) const {
  use(tensor.device(), [&](const auto& link) { link.sum(tensor); });
}

void Ranks::broadcast(const at::Tensor& tensor, int from) const {
  use(tensor.device(), [&](const auto& link) { link.broadcast(tensor, from); });
}

void Ranks::reduce_parts(const at::Tensor& flat, std::span<const int64_t> bounds) const {
  use(flat.device(), [&](const auto& link) {
    for_each_part(flat, bounds, [&](const at::Tensor& part, int rank) { link.reduce(part, rank); });
  });
}

void Ranks::share_parts(const at::Tensor& flat, std::span<const int64_t> bounds) const {
  use(flat.device(), [&](const auto& link) {
    for_each_part(flat, bounds, [&](const at::Tensor& part, int rank) { link.broadcast(part, rank); });
  });
}

}  // namespace headroom::ranks
