#include "runtime/host.h"

#include <algorithm>
#include <fstream>

namespace headroom {
namespace {

// What follows `key` on the first line that starts with it; empty if there is no such file or line.
std::string field(const fs::path& path, std::string_view key = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key))
      return line.substr(std::min(line.size(), line.find_first_not_of(" \t:", key.size())));
  }
  return "";
}

int64_t number(const fs::path& path, std::string_view key = "") {
  return std::strtoll(field(path, key).c_str(), nullptr, 10);
}

}  // namespace

std::string cpu_name() {
  const std::string name = field("/proc/cpuinfo", "model name");
  return name.empty() ? "CPU" : name;
}

int64_t host_memory_left(const fs::path& root) {
  int64_t available = number(root / "proc/meminfo", "MemAvailable") << 10;
  // The page cache is charged to a cgroup too, but gives way.
  const auto obey = [&](const fs::path& group, const char* limit_file, const char* used_key) {
    const int64_t limit = number(group / limit_file);  // 0 for "max"
    if (limit > 0) available = std::min(available, limit - number(group / "memory.stat", used_key));
  };
  fs::path group = root / "sys/fs/cgroup";
  obey(group / "memory", "memory.limit_in_bytes", "total_rss ");
  obey(group, "memory.max", "anon ");
  for (const fs::path& name : fs::path(field(root / "proc/self/cgroup", "0::")).relative_path()) {
    obey(group /= name, "memory.max", "anon ");
  }
  return available;
}

int64_t host_memory_available(const fs::path& root) {
  return host_memory_left(root) + (number(root / "proc/self/status", "RssAnon") << 10);
}

int64_t host_memory_resident() { return number("/proc/self/status", "VmRSS") << 10; }

int64_t host_memory_peak() { return number("/proc/self/status", "VmHWM") << 10; }

std::string host_name() { return field("/proc/sys/kernel/hostname"); }

std::string boot_id() { return field("/proc/sys/kernel/random/boot_id"); }

int64_t out_of_memory_kills() { return number("/proc/vmstat", "oom_kill"); }

bool has_nvidia_card(const fs::path& root) {
  if (fs::exists(root / "usr/lib/wsl/lib/libcuda.so.1")) return true;
  std::error_code none_listed;
  for (const fs::path& device : fs::directory_iterator(root / "sys/bus/pci/devices", none_listed)) {
    if (field(device / "vendor") == "0x10de" && field(device / "class").starts_with("0x03")) return true;
  }
  return false;
}

}  // namespace headroom
