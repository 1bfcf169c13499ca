#include "data/yaml_file.h"

#include <yaml-cpp/depthguard.h>

#include <algorithm>

#include "data/text_reader.h"

namespace headroom::data {

YamlFile::YamlFile(fs::path file, const std::string& encoding, size_t most_bytes)
    : path(std::move(file)), text(read_text(path, encoding, most_bytes)) {
  try {
    root = YAML::Load(text);
  } catch (const YAML::DeepRecursion& error) {
    throw BadInput("{} nests {} levels deep, which is over the limit", path.string(), error.depth());
  } catch (const YAML::Exception& error) {
    // Text pasted from a web page has these, and the parser stumbles only some lines later.
    const size_t pasted = std::min({text.find(":\u00a0"), text.find("-\u00a0"), text.find("\n\u00a0")});
    if (pasted != std::string::npos) {
      throw BadInput(
          "{}, line {}: this has a no-break space (U+00A0), where YAML may need an ordinary one; the parser "
          "stopped at line {} ({})",
          path.string(), 1 + std::ranges::count(text.substr(0, pasted + 1), '\n'), error.mark.line + 1,
          error.msg);
    }
    throw BadInput(
        "{}, line {}: this is not valid YAML ({}); check its indents, which must be spaces, and that text "
        "with [ or {{ is quoted, or has a | after the key above it",
        path.string(), error.mark.line + 1, error.msg);
  }
}

std::string YamlFile::place(const YAML::Node& node, int64_t lines_below) const {
  return fmt::format("{}, line {}", path.string(), node.Mark().line + 1 + lines_below);
}

bool has_yaml_extension(const fs::path& path) {
  const std::string extension = ascii_lower(path.extension().string());
  return extension == ".yml" || extension == ".yaml";
}

}  // namespace headroom::data
