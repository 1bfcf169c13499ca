#pragma once

#include <nlohmann/json.hpp>

#include "runtime/error.h"
#include "runtime/files.h"

namespace headroom {

using Json = nlohmann::ordered_json;

// Returns read(the file's JSON). Bad syntax, a missing key or a wrong type becomes a BadInput naming the
// file.
template <class Read>
auto read_json(const fs::path& path, Read read) {
  try {
    return read(nlohmann::json::parse(read_file(path)));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();  // "[json.exception.KIND] CAUSE"
    throw BadInput("{} is not the JSON expected: {}", path.string(), what.substr(what.find(']') + 2, 200));
  }
}

}  // namespace headroom
