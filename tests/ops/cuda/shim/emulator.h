#pragma once

// Runs a kernel on the host, a block at a time, with each thread as a fiber. A warp runs as far as it can
// before the next one starts, and blocks alternate the order of their warps, so a missing barrier gives a
// wrong result.

#include <cstddef>
#include <functional>
#include <span>

namespace headroom::ops::emulator {

struct Dimensions {
  unsigned x, y;
  constexpr Dimensions(unsigned across = 1, unsigned down = 1) : x(across), y(down) {}
};

// Of the running thread.
struct Place {
  Dimensions thread, block, threads, blocks;
  void* shared;  // exactly as large as asked for, and full of NaNs when a block starts
};
inline Place place;

// 75 or 80, from HEADROOM_EMULATED_ARCHITECTURE.
int architecture();

void run(Dimensions blocks, Dimensions threads, size_t shared_bytes, const std::function<void()>& thread);

// Stops the program: the kernel did what a GPU would not allow.
[[noreturn]] void fail(const char* what);

void block_barrier();

// Waits for all 32 lanes. Then `instruction` runs once, on the `operands` of each.
using WarpInstruction = void (*)(std::span<void* const, 32> lanes);
void warp_instruction(WarpInstruction instruction, void* operands);

// The target holds NaNs until the thread calls finish_copies. A null source gives zeros.
void start_copy(void* target, const void* source);
void finish_copies();

}  // namespace headroom::ops::emulator
