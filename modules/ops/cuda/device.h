#pragma once

// What the host side of the kernels knows about the calling thread's current GPU.

#include <cstddef>

namespace headroom::ops::cuda {

struct Device {
  int ordinal;
  int architecture;  // of the code that runs, such as 75: a newer card may be running older PTX
  size_t shared_bytes_per_block;
  size_t shared_bytes_per_multiprocessor;
};

const Device& current_device();

struct Workspace {
  void* data;
  size_t bytes;
};

// Scratch memory for one call on `stream`. It is allocated on a stream's first use and kept, so a stream
// must have been used once before it is captured into a graph.
Workspace workspace(void* stream);

}  // namespace headroom::ops::cuda
