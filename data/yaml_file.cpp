#include "data/yaml_file.h"

#include <algorithm>

#include "data/text_reader.h"

namespace headroom::data {

YamlFile::YamlFile(fs::path file, const std::string& encoding, size_t most_bytes) : path(std::move(file)) {
  TextReader reader(path, encoding, LoneReturn::ends_line);
  for (std::string line; reader.next_line(line);) {
    if (text.size() > most_bytes)
      throw BadInput("{} is over {} MiB, too large for a file of its kind", path.string(), most_bytes >> 20);
    (text += line) += '\n';
  }
  try {
    root = YAML::Load(text);
  } catch (const YAML::Exception& error) {
    // Text pasted from a web page has these, and the parser stumbles only some lines later.
    const size_t pasted = std::min({text.find(":\u00a0"), text.find("-\u00a0"), text.find("\n\u00a0")});
    if (pasted != std::string::npos) {
      reader.fail(1 + std::ranges::count(text.substr(0, pasted + 1), '\n'),
                  "this has a no-break space (U+00A0), where YAML may need an ordinary one; the parser "
                  "stopped at line {} ({})",
                  error.mark.line + 1, error.msg);
    }
    reader.fail(error.mark.line + 1, "this is not valid YAML ({}); check its indents, which must be spaces",
                error.msg);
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
