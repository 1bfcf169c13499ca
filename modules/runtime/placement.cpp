#include "runtime/placement.h"

#include <fmt/format.h>

#include <sstream>

#include "runtime/files.h"

namespace headroom {
namespace {

constexpr const char* own_variable = "HEADROOM_RANK";

Placement read_placement() {
  Placement place;
  if (std::istringstream own(environment(own_variable)); !own.view().empty()) {
    own >> place.rank >> place.size >> place.card >> place.parent >> place.store;
    place.local_size = place.size;
  } else if (!environment("TORCHELASTIC_RUN_ID").empty()) {
    place.by_torchrun = true;
    std::istringstream(environment("RANK", "0")) >> place.rank;
    std::istringstream(environment("WORLD_SIZE", "1")) >> place.size;
    std::istringstream(environment("LOCAL_RANK", "0")) >> place.card;
    std::istringstream(environment("LOCAL_WORLD_SIZE", "1")) >> place.local_size;
  }
  return place;
}

}  // namespace

std::string Placement::variable() const {
  return fmt::format("{}={} {} {} {} {}", own_variable, rank, size, card, parent, store);
}

const Placement& placement() {
  static const Placement place = read_placement();
  return place;
}

}  // namespace headroom
