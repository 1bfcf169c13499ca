#include "ranks/gpu_link.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "runtime/error.h"

namespace headroom::ranks {
namespace {

// From nccl.h.
constexpr int bytes_type = 1, float_type = 7, sum_operation = 0;
using UniqueId = std::array<char, 128>;

void* stream_of(const at::Tensor& tensor) {
  return c10::impl::VirtualGuardImpl(c10::kCUDA).getStream(tensor.device()).native_handle();
}

}  // namespace

GpuLink::GpuLink(const Placement& place, const HostLink& host) {
  if (place.local_size == place.size) setenv("NCCL_SOCKET_IFNAME", "=lo", /*overwrite=*/1);
  UniqueId id{};
  if (place.rank == 0) check(nccl_.call("ncclGetUniqueId", &id));
  host.broadcast(at::from_blob(id.data(), {std::ssize(id)}, at::kByte), 0);
  check(nccl_.call("ncclCommInitRank", &communicator_, place.size, id, place.rank));
}

void GpuLink::check(int status) const {
  if (status == 0) return;
  if (status == SharedLibrary::missing)
    throw Failure("this LibTorch has no NCCL to join GPUs with; give --ranks 1");
  throw Failure(
      "NCCL, which joins the GPUs, failed: {}. --ranks 1 uses one card, and NCCL_DEBUG=INFO says more",
      reinterpret_cast<const char* (*)(int)>(nccl_.find("ncclGetErrorString"))(status));
}

void GpuLink::reduce(const at::Tensor& tensor, int root) const {
  void* data = tensor.data_ptr<float>();
  check(nccl_.call("ncclReduce", data, data, tensor.numel(), float_type, sum_operation, root, communicator_,
                   stream_of(tensor)));
}

void GpuLink::broadcast(const at::Tensor& tensor, int root) const {
  void* data = tensor.data_ptr();
  check(nccl_.call("ncclBroadcast", data, data, tensor.nbytes(), bytes_type, root, communicator_,
                   stream_of(tensor)));
}

void GpuLink::sum(const at::Tensor& tensor) const {
  void* data = tensor.data_ptr<float>();
  check(nccl_.call("ncclAllReduce", data, data, tensor.numel(), float_type, sum_operation, communicator_,
                   stream_of(tensor)));
}

void GpuLink::together(const std::function<void()>& queue) const {
  check(nccl_.call("ncclGroupStart"));
  queue();
  check(nccl_.call("ncclGroupEnd"));
}

}  // namespace headroom::ranks
