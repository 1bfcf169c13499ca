#pragma once

// The ranks' connection on the host: LibTorch's Gloo. It alone includes c10d's headers, which are slow to
// compile.

#include <memory>

#include "runtime/placement.h"

namespace at {
class Tensor;
}

namespace headroom::ranks {

// No call has a time limit; a Watch ends the process instead. Each throws if a rank's connection closes.
class HostLink {
 public:
  // Waits for every rank.
  explicit HostLink(const Placement& place);
  ~HostLink();

  // In place, on the CPU. `reduce` leaves rubbish on the other ranks.
  void reduce(const at::Tensor& tensor, int root) const;
  void broadcast(const at::Tensor& tensor, int root) const;
  void sum(const at::Tensor& tensor) const;
  void maximum(const at::Tensor& tensor) const;

  // On connections of their own, so another thread may use them during the calls above.
  void tell(int rank, int word) const;
  [[nodiscard]] int hear(int rank) const;

 private:
  struct Groups;
  std::unique_ptr<Groups> groups_;
};

}  // namespace headroom::ranks
