#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/files.h"

namespace headroom::settings {

// Another tool's YAML settings, by dotted keys such as train.batch_size. It notes which keys were asked for,
// so that the others can be refused. A null value reads as a missing one; a wrong type is a BadInput.
class YamlSettings {
 public:
  // Adds the file's keys, under `parent` if there is one. They replace those of the same name.
  void read(const fs::path& path, const std::string& parent = "");
  // Adds a value, unless there is one or a null.
  void suggest(const std::string& key, const std::string& word, const std::string& origin);
  // Takes the keys of `later`. A key of `wholes` that it has replaces everything under that key.
  void merge(const YamlSettings& later, const std::vector<std::string>& wholes);

  // Whether the key, or one under it, was written, even as null.
  [[nodiscard]] bool mentions(const std::string& key) const;

  std::vector<std::string> list(const std::string& key);
  std::optional<std::string> text(const std::string& key);
  std::optional<double> number(const std::string& key, double min = 0, double max = 1e15);
  std::optional<int64_t> integer(const std::string& key, double min = 0, double max = 1e15);
  std::optional<bool> truth(const std::string& key);
  // Accepts the key, and all under it, with any value.
  void ignore(const std::string& key);

  // Refuses the key, and all under it, unless its value is null or the same as `neutral`.
  void refuse_unless(const std::string& key, const std::string& neutral, std::string_view advice);
  [[noreturn]] void refuse(const std::string& key, std::string_view advice) const;
  // Refuses any key that was not asked for.
  void refuse_unknown() const;

 private:
  struct Value {
    std::vector<std::string> words;  // none for a null
    std::string origin;              // "data.yml:3"
    bool asked = false;
  };

  [[nodiscard]] std::vector<std::string> keys_under(const std::string& key) const;
  void set(const std::string& key, Value value);
  template <class T>
  std::optional<T> parsed(const std::string& key, double min, double max);

  std::map<std::string, Value> values_;
  std::set<std::string> known_;
};

}  // namespace headroom::settings
