#include "ranks/host_link.h"

#define USE_C10D_GLOO
#include <ATen/ops/from_blob.h>

#include <random>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "runtime/error.h"
#include "runtime/files.h"

namespace headroom::ranks {
namespace {

using Store = c10::intrusive_ptr<c10d::Store>;
using Gloo = c10d::ProcessGroupGloo;

constexpr std::chrono::hours never(500);  // in milliseconds it still fits an int

Store open_store(const Placement& place) {
  if (!place.by_torchrun)
    return c10::make_intrusive<c10d::FileStore>(fmt::format("/proc/self/fd/{}", place.store), -1);
  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(std::stoi(environment("MASTER_PORT", "29500")));
  options.isServer = place.rank == 0 && environment("TORCHELASTIC_USE_AGENT_STORE") != "True";
  return c10::make_intrusive<c10d::TCPStore>(environment("MASTER_ADDR", "localhost"), options);
}

// torchrun's store keeps the keys of earlier attempts, and its agents count attempts differently. So each
// rank leaves a random ticket, under which rank 0 gives it the number of this attempt.
std::string agree_on_attempt(c10d::Store& store, const Placement& place) {
  const auto ticket_of = [](int rank) { return fmt::format("headroom/ticket/{}", rank); };
  if (place.rank > 0) {
    std::random_device random;
    const std::string ticket = fmt::format("headroom/{:x}-{:x}", random(), random());
    store.set(ticket_of(place.rank), ticket);
    std::string attempt = store.get_to_str(ticket);
    store.add(attempt, 1);
    return attempt;
  }
  std::string attempt = fmt::format("headroom/attempt/{}", store.add("headroom/attempts", 1));
  while (store.add(attempt, 0) < place.size - 1) {
    for (int rank = 1; rank < place.size; ++rank) {
      if (!store.check({ticket_of(rank)})) continue;
      if (const std::string ticket = store.get_to_str(ticket_of(rank)); !store.check({ticket}))
        store.set(ticket, attempt);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return attempt;
}

auto open_device(const Placement& place) {
  const std::string master = environment("MASTER_ADDR"), interface = environment("GLOO_SOCKET_IFNAME");
  if (place.local_size == place.size || master == "localhost" || master.starts_with("127."))
    return Gloo::createDeviceForHostname("127.0.0.1");
  return interface.empty() ? Gloo::createDefaultDevice() : Gloo::createDeviceForInterface(interface);
}

c10::intrusive_ptr<Gloo> connect(const Store& store, const std::string& name, const Placement& place) {
  const auto options = Gloo::Options::create(never);
  options->devices.push_back(open_device(place));
  options->threads = 1;
  return c10::make_intrusive<Gloo>(c10::make_intrusive<c10d::PrefixStore>(name, store), place.rank,
                                   place.size, options);
}

void all_reduce(Gloo& group, const at::Tensor& tensor, c10d::ReduceOp::RedOpType operation) {
  std::vector tensors{tensor};
  c10d::AllreduceOptions options;
  options.reduceOp = operation;
  group.allreduce(tensors, options)->wait();
}

}  // namespace

struct HostLink::Groups {
  c10::intrusive_ptr<Gloo> work, watch;
};

HostLink::HostLink(const Placement& place) try {
  const Store store = open_store(place);
  store->setTimeout(never);  // another rank may be preparing a large corpus
  const std::string attempt = agree_on_attempt(*store, place);
  groups_ = std::make_unique<Groups>(connect(store, attempt + "/work", place),
                                     connect(store, attempt + "/watch", place));
} catch (const std::exception& error) {
  const std::string_view cause = error.what();
  throw Failure("the ranks cannot connect: {}.{}", cause.substr(0, cause.find('\n')),
                place.local_size < place.size
                    ? "\nName the network interface that joins the machines in GLOO_SOCKET_IFNAME"
                    : "");
}

HostLink::~HostLink() = default;

void HostLink::reduce(const at::Tensor& tensor, int root) const {
  std::vector tensors{tensor};
  c10d::ReduceOptions options;
  options.rootRank = root;
  groups_->work->reduce(tensors, options)->wait();
}

void HostLink::broadcast(const at::Tensor& tensor, int root) const {
  std::vector tensors{tensor};
  c10d::BroadcastOptions options;
  options.rootRank = root;
  groups_->work->broadcast(tensors, options)->wait();
}

void HostLink::sum(const at::Tensor& tensor) const {
  all_reduce(*groups_->work, tensor, c10d::ReduceOp::SUM);
}

void HostLink::maximum(const at::Tensor& tensor) const {
  all_reduce(*groups_->work, tensor, c10d::ReduceOp::MAX);
}

void HostLink::tell(int rank, int word) const {
  std::vector tensors{at::from_blob(&word, {1}, at::kInt)};
  groups_->watch->send(tensors, rank, 0)->wait();
}

int HostLink::hear(int rank) const {
  int word = 0;
  std::vector tensors{at::from_blob(&word, {1}, at::kInt)};
  groups_->watch->recv(tensors, rank, 0)->wait();
  return word;
}

}  // namespace headroom::ranks
