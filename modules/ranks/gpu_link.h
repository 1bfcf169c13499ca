#pragma once

// The ranks' connection between GPUs. It calls the NCCL that LibTorch has loaded, whose C interface is the
// same in every release; c10d's class for it is not, and needs the CUDA Toolkit to compile.

#include <functional>

#include "ranks/host_link.h"
#include "runtime/shared_library.h"

namespace headroom::ranks {

// The calls are those of HostLink, for fp32 or bytes. They are queued on the current stream.
class GpuLink {
 public:
  GpuLink(const Placement& place, const HostLink& host);

  void reduce(const at::Tensor& tensor, int root) const;
  void broadcast(const at::Tensor& tensor, int root) const;
  void sum(const at::Tensor& tensor) const;
  // Lets the calls that `queue` makes run at the same time.
  void together(const std::function<void()>& queue) const;

 private:
  void check(int status) const;

  SharedLibrary nccl_{"libnccl.so.2"};
  void* communicator_ = nullptr;  // never destroyed, which would wait for ranks that may have ended
};

}  // namespace headroom::ranks
