#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/files.h"

namespace headroom::settings {

// What a run remembers of an option.
enum class Scope : uint8_t {
  invocation,  // nothing
  run,         // its value, until another is given
  length,      // the same, but giving one such option forgets the others
  fixed,       // its value, which cannot change
};

enum class Unit : uint8_t { none, seconds, bytes };

// One declaration gives the flag, the TOML key and the help.
struct Option {
  std::string name;
  std::string help;
  Scope scope = Scope::invocation;
  double min = 0;
  double max = 1e15;
  Unit unit = Unit::none;
  std::vector<std::string> choices;
  bool positional = false;    // also takes the arguments that are not flags
  std::string if_not_stored;  // the value for a run whose run.toml does not have this option
  std::string alias;          // another tool's name for it
};

// Thrown by Options::parse once it has answered --help or --version.
struct Answered {};

// The head of a run folder's run.toml.
struct RunIdentity {
  std::string task;
  std::string data;  // fingerprint
};

// Fills typed settings from flags, then a --config file, then an earlier run. Targets must outlive it.
class Options {
 public:
  using Target = std::variant<bool*, int64_t*, double*, std::string*, std::optional<int64_t>*,
                              std::optional<double>*, std::vector<std::string>*>;

  // `example` is shown after an argument that no option takes.
  Options(std::string command, std::string summary, std::string example = "");

  template <class T>
  void add(T& target, const Option& option) {
    entries_.push_back({.option = option, .target = &target});
  }

  void parse(int argc, const char* const* argv);
  // As if the command had given it.
  void set(std::string_view name, const std::string& word);
  [[nodiscard]] bool given(std::string_view name) const;
  [[nodiscard]] const std::string& command() const { return command_; }

  struct Differences {
    std::vector<std::string> kept;     // not given, so taken from the run: "lr = 0.001"
    std::vector<std::string> changed;  // "lr 0.001 -> 0.002"
    std::vector<std::string> refused;  // the same, of fixed options
  };
  // Takes what was not given from a run.toml.
  Differences inherit(const fs::path& run_file);
  static RunIdentity read_identity(const fs::path& run_file);
  [[nodiscard]] std::string run_file_text(const RunIdentity& identity) const;

  struct Entry {
    Option option;
    Target target;
    bool given = false;
  };

 private:
  // Other tools spell names with underscores, as in save_vocab, or have other names.
  [[nodiscard]] std::string own_name(std::string name) const;
  void read_config(const fs::path& path);

  std::string command_;
  std::string summary_;
  std::string example_;
  std::vector<Entry> entries_;
};

}  // namespace headroom::settings
