#include <c10/core/CPUAllocator.h>

#include <set>

#include "runtime/cpu_allocator.h"
#include "runtime/host.h"
#include "runtime/nvidia_driver.h"
#include "runtime/random.h"
#include "tests/support.h"

namespace headroom {
namespace {

using Files = FolderTest;
using Host = FolderTest;

TEST(Random, PermuteVisitsEachIndexOnce) {
  for (const int64_t count : {1, 2, 3, 16, 17, 1000}) {
    std::set<int64_t> seen;
    for (int64_t i = 0; i < count; ++i) seen.insert(permute(i, count, 5));
    EXPECT_EQ(std::ssize(seen), count);
    EXPECT_EQ(*seen.rbegin(), count - 1);
  }
  int same = 0;
  for (int64_t i = 0; i < 1000; ++i) same += permute(i, 1000, 1) == permute(i, 1000, 2) ? 1 : 0;
  EXPECT_LT(same, 10);
}

TEST(Allocator, ReusesBlocksAndKeepsToItsLimit) {
  use_caching_cpu_allocator(10 << 20);
  c10::Allocator& allocator = *c10::GetCPUAllocator();
  {
    const c10::DataPtr block = allocator.allocate(6 << 20);
    *static_cast<int*>(block.get()) = 42;
    EXPECT_THROW(allocator.allocate(6 << 20), OutOfMemory);
  }
  EXPECT_EQ(*static_cast<int*>(allocator.allocate(6 << 20).get()), 42);
  // The cached block must give way.
  EXPECT_EQ(*static_cast<int*>(allocator.allocate(9 << 20).get()), 0);
  EXPECT_EQ(*static_cast<int*>(allocator.allocate(6 << 20).get()), 0);
}

TEST(Allocator, CutsAndJoinsFreedPages) {
  use_caching_cpu_allocator(0);
  use_caching_cpu_allocator(100 << 20);
  c10::Allocator& allocator = *c10::GetCPUAllocator();
  const auto* start = static_cast<char*>(allocator.allocate(9 << 20).get());
  {
    const c10::DataPtr first = allocator.allocate(2 << 20), second = allocator.allocate(5 << 20);
    EXPECT_EQ(first.get(), start);
    EXPECT_EQ(second.get(), start + (2 << 20));
  }
  EXPECT_EQ(allocator.allocate(9 << 20).get(), start);
}

TEST(Allocator, CountsTheRestOfTheProcess) {
  const int64_t budget = host_memory_beside_tensors() + (100 << 20);
  use_caching_cpu_allocator(budget, budget);
  EXPECT_NO_THROW(c10::GetCPUAllocator()->allocate(60 << 20));
  use_caching_cpu_allocator(0);
  const std::string other(60 << 20, 'x');
  use_caching_cpu_allocator(budget, budget);
  EXPECT_THROW(c10::GetCPUAllocator()->allocate(other.find_last_of('x')), OutOfMemory);
}

TEST_F(Files, AFailedFolderLeavesTheOldOneAndNoLitter) {
  write_folder(path("model"), [](const fs::path& draft) { write_file(draft / "a", "old"); });
  EXPECT_THROW(write_folder(path("model"),
                            [](const fs::path& draft) {
                              write_file(draft / "a", "new");
                              File("/dev/full", File::Mode::append).write("x");
                            }),
               Failure);
  EXPECT_EQ(read_file(path("model/a")), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(path("")), {}), 1);
}

TEST_F(Files, RecoversAFolderFromBetweenItsTwoRenames) {
  write(".model.old/a", "old");
  write(".model.new/a", "new");
  recover_folder(path("model"));
  EXPECT_EQ(read_file(path("model/a")), "old");
  EXPECT_FALSE(fs::exists(path(".model.new")));
}

TEST_F(Host, TheTightestCgroupBoundsMemory) {
  write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:   800 kB\n");
  EXPECT_EQ(host_memory_available(path("")), 800 << 10);
  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/memory.max", "500000\n");
  write("sys/fs/cgroup/outer/memory.stat", "anon 100000\nfile 300000\n");
  write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(host_memory_available(path("")), 400000);
}

TEST_F(Host, FindsACardButNotOtherNvidiaDevices) {
  write("sys/bus/pci/devices/a/vendor", "0x10de\n");
  write("sys/bus/pci/devices/a/class", "0x040300\n");
  EXPECT_FALSE(has_nvidia_card(path("")));
  write("sys/bus/pci/devices/a/class", "0x030000\n");
  EXPECT_TRUE(has_nvidia_card(path("")));
}

std::string problem(const char* error, const char* version, const char* capability, int cuda = 13000,
                    int index = 0) {
  setenv("STAND_IN_ERROR", error, 1);
  setenv("STAND_IN_VERSION", version, 1);
  setenv("STAND_IN_CAPABILITY", capability, 1);
  return probe_gpu(index, cuda).problem;
}

TEST(Driver, EachFaultHasItsOwnMessage) {
  const auto says = [](const std::string& text, const char* words) { return text.contains(words); };
  EXPECT_EQ(problem("0", "13000", "75"), "");
  EXPECT_EQ(problem("0", "12020", "61", 12060), "");
  EXPECT_PRED2(says, probe_gpu(0, 13000, "no-such-driver.so").problem, "not installed");
  EXPECT_PRED2(says, problem("803", "13000", "75"), "reboot");
  EXPECT_PRED2(says, problem("100", "13000", "75"), "sees no card");
  EXPECT_PRED2(says, problem("0", "12040", "75"), "serves CUDA 12.4");
  EXPECT_PRED2(says, problem("0", "13000", "61"), "does not support the Stand-in");
  EXPECT_PRED2(says, problem("0", "13000", "75", 0), "CPU-only");
  EXPECT_PRED2(says, problem("0", "13000", "75", 13000, 1), "no GPU 1");
  setenv("STAND_IN_FREE", "300", 1);
  EXPECT_EQ(problem("0", "13000", "75"),
            "the Stand-in 75 is nearly full, with 300 MiB free of 8.0 GiB. Close python3 (process 4194400, "
            "7.6 GiB), "
            "Xorg (process 4194401), or choose another with --device cuda:N");
  unsetenv("STAND_IN_FREE");
}

TEST(Driver, OnlyCardsThatCanKeepPaceAreMatched) {
  EXPECT_EQ(problem("0", "13000", "75 86 75"), "");
  setenv("STAND_IN_CARDS", "4", 1);
  setenv("STAND_IN_FREE", "8000 8000 2000 7000", 1);
  EXPECT_EQ(matching_gpus(int64_t{6000} << 20, 13000), (std::vector{0, 3}));
  unsetenv("STAND_IN_CARDS");
  unsetenv("STAND_IN_FREE");
}

TEST(Nvml, ReadsWhatACardMeasures) {
  setenv("STAND_IN_WATTS", "-1", 1);
  setenv("STAND_IN_THROTTLE", "133", 1);
  EXPECT_EQ(read_card("0000:00:00.0")->describe(),
            "0 of 280 W, 40 C, 1770 MHz, 0% busy, slowed by power cap and power brake");
  EXPECT_FALSE(read_card("another"));
}

}  // namespace
}  // namespace headroom
