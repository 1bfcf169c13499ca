#pragma once

#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/error.h"
#include "runtime/files.h"
#include "runtime/nesting.h"

// The library would cut 1.5 or 1e30 down to an integer without a word.
template <std::signed_integral Integer>
struct nlohmann::adl_serializer<Integer> {
  static void to_json(auto& json, Integer value) { nlohmann::to_json(json, value); }

  static void from_json(const auto& json, Integer& value) {
    const auto number = json.template get<double>();
    const bool fits = json.is_number_float() ? number == std::floor(number) && std::abs(number) <= INT32_MAX
                      : json.is_number_unsigned()
                          ? std::in_range<Integer>(json.template get<uint64_t>())
                          : std::in_range<Integer>(*json.template get_ptr<const int64_t*>());
    if (!fits)
      throw nlohmann::json::out_of_range::create(406, json.dump() + " is too large, or not a whole number",
                                                 nullptr);
    nlohmann::from_json(json, value);
  }
};

namespace headroom {

using Json = nlohmann::ordered_json;

[[noreturn]] inline void refuse_json(const fs::path& path, const nlohmann::json::exception& error) {
  const std::string_view what = error.what();  // "[json.exception.KIND] CAUSE"
  throw BadInput("{} is not the JSON expected: {}", path.string(), what.substr(what.find(']') + 2, 200));
}

// Not atomically: for the files of a folder that write_folder is filling.
void write_json(const fs::path& path, const auto& json, int indent = 2) {
  File(path, File::Mode::create).write(json.dump(indent) + "\n");
}

// Returns read(the file's JSON). Bad syntax, a missing key or a wrong type becomes a BadInput naming the
// file.
template <class Read>
auto read_json(const fs::path& path, Read read) {
  try {
    return read(nlohmann::json::parse(unless_too_deep(read_file(path), path)));
  } catch (const nlohmann::json::exception& error) {
    refuse_json(path, error);
  }
}

}  // namespace headroom
