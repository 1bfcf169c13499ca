// Built without AddressSanitizer, whose hooks on a change of stack would cost more than the kernels do.

#include "tests/ops/cuda/shim/emulator.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <memory>
#include <vector>

namespace headroom::ops::emulator {
namespace {

constexpr unsigned lanes = 32;
constexpr size_t copy_bytes = 16;

enum class State { ready, in_warp_instruction, at_barrier, finished };

// What __builtin_setjmp saves. Unlike swapcontext, it makes no system call.
using Registers = std::array<void*, 5>;

struct Copy {
  void* target;
  std::array<char, copy_bytes> bytes;
};

struct Fiber {
  static constexpr size_t stack_bytes = size_t{128} << 10;
  std::unique_ptr<char[]> stack{new char[stack_bytes]};
  Registers registers{};
  State state = State::finished;
  WarpInstruction instruction = nullptr;
  void* operands = nullptr;
  std::vector<Copy> copies;
};

std::deque<Fiber> fibers;
Fiber* running = nullptr;
Registers scheduler;
const std::function<void()>* kernel = nullptr;

// Called through a pointer that the compiler cannot follow, or it would assume that registers survive the
// call.
void (*const volatile jump)(Registers&) = [](Registers& to) { __builtin_longjmp(to.data(), 1); };

[[gnu::noinline]] void switch_stacks(Registers& from, Registers& to) {
  if (__builtin_setjmp(from.data()) == 0) jump(to);
}

void pause(State state) {
  running->state = state;
  switch_stacks(running->registers, scheduler);
}

void fiber_main() {
  for (;;) {
    pause(State::finished);
    (*kernel)();
  }
}

[[gnu::noinline]] void add_fiber() {
  running = &fibers.emplace_back();
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = running->stack.get(), .ss_flags = 0, .ss_size = Fiber::stack_bytes};
  context.uc_link = nullptr;
  makecontext(&context, fiber_main, 0);
  if (__builtin_setjmp(scheduler.data()) == 0) setcontext(&context);
}

// Until each lane is at a barrier or finished.
void run_warp(unsigned first) {
  for (;;) {
    std::array<void*, lanes> operands{};
    unsigned waiting = 0;
    for (unsigned lane = 0; lane < lanes; ++lane) {
      running = &fibers[first + lane];
      if (running->state == State::finished) continue;
      place.thread = {(first + lane) % place.threads.x, (first + lane) / place.threads.x};
      switch_stacks(scheduler, running->registers);
      if (running->state != State::in_warp_instruction) continue;
      if (running->instruction != fibers[first].instruction) fail("lanes are at different warp instructions");
      operands[lane] = running->operands;
      ++waiting;
    }
    if (waiting == 0) return;
    if (waiting != lanes) fail("only part of a warp reached a warp instruction");
    running->instruction(operands);
  }
}

void run_block(unsigned threads, bool backwards) {
  const auto block_end = fibers.begin() + threads;
  std::for_each(fibers.begin(), block_end, [](Fiber& fiber) {
    fiber.state = State::ready;
    fiber.copies.clear();
  });
  for (;;) {
    for (unsigned first = 0; first < threads; first += lanes)
      run_warp(backwards ? threads - lanes - first : first);
    const auto finished = std::count_if(fibers.begin(), block_end,
                                        [](const Fiber& fiber) { return fiber.state == State::finished; });
    if (finished == threads) return;
    if (finished != 0) fail("only part of a block reached a barrier");
  }
}

}  // namespace

int architecture() {
  static const char* const name = std::getenv("HEADROOM_EMULATED_ARCHITECTURE");
  static const int value = name != nullptr && std::strcmp(name, "75") == 0 ? 75 : 80;
  return value;
}

void fail(const char* what) {
  std::fprintf(stderr, "emulated GPU: %s, in block (%u, %u)\n", what, place.block.x, place.block.y);
  std::_Exit(1);
}

void run(Dimensions blocks, Dimensions threads, size_t shared_bytes, const std::function<void()>& thread) {
  const unsigned count = threads.x * threads.y;
  if (count == 0 || count > 1024 || count % lanes != 0) fail("a block is not 1 to 32 whole warps");
  if (blocks.x == 0 || blocks.y == 0 || blocks.y > 65535) fail("the grid is empty or too tall");
  while (fibers.size() < count) add_fiber();
  std::vector<char> shared(shared_bytes);
  kernel = &thread;
  place = {.threads = threads, .blocks = blocks, .shared = shared.data()};
  for (unsigned block = 0; block < blocks.x * blocks.y; ++block) {
    place.block = {block % blocks.x, block / blocks.x};
    std::ranges::fill(shared, '\xFF');
    run_block(count, block % 2 == 1);
  }
  kernel = nullptr;
}

void block_barrier() { pause(State::at_barrier); }

void warp_instruction(WarpInstruction instruction, void* operands) {
  running->instruction = instruction;
  running->operands = operands;
  pause(State::in_warp_instruction);
}

void start_copy(void* target, const void* source) {
  Copy& copy = running->copies.emplace_back(Copy{target, {}});
  if (source != nullptr) std::memcpy(copy.bytes.data(), source, copy_bytes);
  std::memset(target, 0xFF, copy_bytes);
}

void finish_copies() {
  for (const Copy& copy : running->copies) std::memcpy(copy.target, copy.bytes.data(), copy_bytes);
  running->copies.clear();
}

}  // namespace headroom::ops::emulator
