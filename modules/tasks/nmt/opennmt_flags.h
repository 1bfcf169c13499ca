#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace headroom::tasks {

// A command line, sorted into what is OpenNMT-tf's and what is Headroom's.
struct OpenNmtFlags {
  // One of OpenNMT-tf's flags that would change the result and is not supported is a BadInput.
  explicit OpenNmtFlags(const std::vector<std::string>& command);

  [[nodiscard]] bool any() const { return !configs.empty() || !run_type.empty() || !theirs.empty(); }
  [[nodiscard]] std::optional<std::string> their(const std::string& name) const;
  [[nodiscard]] std::optional<std::string> our(const std::string& name) const;

  std::vector<std::string> configs;  // YAML files
  std::string run_type;
  std::map<std::string, std::string> theirs;  // by name, without dashes; a switch has an empty value
  std::vector<std::string> ours;              // the other words, in order
};

}  // namespace headroom::tasks
