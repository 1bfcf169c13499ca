#pragma once

#include "ops/kernels.h"
#include "runtime/machine.h"

namespace headroom::train {

struct Work {
  double multiplications;
  double bytes;  // read and written
  double calls;  // of kernels
};

// How much of each a machine does in a second.
struct Speed {
  Work rate;

  // Of its kind of machine. Plans are ranked by this, so that the same command always gets the same plan.
  static Speed usual(const Machine& machine);
  // Takes a fraction of a second. The product is of `rows` tokens in a model of this width.
  static Speed measure(const ops::Kernels& kernels, const Machine& machine, int64_t rows, int64_t width);

  [[nodiscard]] double seconds(const Work& work) const {
    return work.multiplications / rate.multiplications + work.bytes / rate.bytes + work.calls / rate.calls;
  }
};

}  // namespace headroom::train
