#pragma once

#include <c10/core/Device.h>

#include "ranks/gpu_link.h"
#include "ranks/watch.h"

namespace headroom::ranks {

// The processes that share a run. Every rank must make the same calls in the same order. For a rank that is
// alone they do nothing.
class Ranks {
 public:
  // Takes the place that the environment gives, or else starts a rank for each of `cards` after the first.
  Ranks(std::span<const int> cards, c10::Device device, double patience);
  // On rank 0 it ends the others, as failures unless `dismiss` came first.
  ~Ranks();
  void dismiss(int status);

  [[nodiscard]] int rank() const { return place_.rank; }
  [[nodiscard]] int size() const { return place_.size; }
  Pulse& pulse() { return pulse_; }

  // Each of these becomes its sum, or its largest, over the ranks.
  void sum(std::span<double> numbers) const;
  void maximum(std::span<double> numbers) const;
  // The last rank whose `value` is not rank 0's, or 0.
  [[nodiscard]] int find_dissent(std::string_view value) const;

  // These take tensors on the device, and work in place.
  void sum(const at::Tensor& tensor) const;
  void broadcast(const at::Tensor& tensor, int from) const;
  // Rank r's part of `flat` is from bounds[r] to bounds[r + 1]. Each gets the sum of its own, and rubbish in
  // the rest.
  void reduce_parts(const at::Tensor& flat, std::span<const int64_t> bounds) const;
  // Each gets the others' parts.
  void share_parts(const at::Tensor& flat, std::span<const int64_t> bounds) const;

 private:
  void use(c10::Device device, const auto& call) const;

  Placement place_ = placement();
  Pulse pulse_;
  std::optional<Children> children_;
  std::optional<HostLink> host_;
  std::optional<GpuLink> gpu_;
  std::optional<Watch> watch_;
};

}  // namespace headroom::ranks
