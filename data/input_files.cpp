#include "data/input_files.h"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <array>
#include <set>

#include "runtime/error.h"

namespace headroom::data {
namespace {

class Finder {
 public:
  std::vector<fs::path> files;

  void add_folder(const fs::path& folder) {
    if (!visited_.insert(fs::canonical(folder)).second) return;  // links can form a loop
    folders_.push_back(folder);
    std::vector<fs::path> entries{fs::directory_iterator(folder), {}};
    std::ranges::sort(entries);
    for (const fs::path& entry : entries) add_found(entry);
  }

  void add_glob(const std::string& pattern) {
    for (const fs::path& match : deep_matches(pattern)) {
      if (!pattern.contains("**/") || !fs::is_directory(match)) add_found(match);
    }
  }

 private:
  // `**/` stands for a folder and each one under it.
  static std::set<fs::path> deep_matches(const std::string& pattern) {
    const size_t stars = pattern.find("**/");
    if (stars == std::string::npos) return matches(pattern);
    Finder tree;
    for (const fs::path& root : matches(pattern.substr(0, stars) + ".")) tree.add_folder(root);
    std::set<fs::path> found;
    for (const fs::path& folder : tree.folders_) {
      std::string literal;
      for (const char c : folder.native())
        (literal += std::string_view("*?[]{},~\\").contains(c) ? "\\" : "") += c;
      found.merge(deep_matches(literal + pattern.substr(stars + 2)));
    }
    // The rest of the pattern may lead into a folder that is passed over.
    std::erase_if(found, [&](const fs::path& path) {
      return !tree.visited_.contains(fs::canonical(path.parent_path()));
    });
    return found;
  }

  static std::set<fs::path> matches(const std::string& pattern) {
    glob_t found{};
    glob(pattern.c_str(), GLOB_NOSORT | GLOB_BRACE | GLOB_TILDE, nullptr, &found);
    std::set<fs::path> sorted(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    return sorted;
  }

  void add_found(const fs::path& path) {
    if (is_litter(path)) return;
    const fs::file_status status = fs::status(path);
    if (fs::is_directory(status)) {
      if (!is_run_folder(path)) add_folder(path);
    } else if (fs::is_regular_file(status) || !fs::exists(status)) {  // opening a broken link will name it
      files.push_back(path);
    }
  }

  std::set<fs::path> visited_;
  std::vector<fs::path> folders_;  // the same, as they were spelt
};

}  // namespace

bool is_litter(const fs::path& path) {
  constexpr std::array patterns{".*",     "__MACOSX", "__pycache__",  "Thumbs.db",         "desktop.ini",
                                "Icon\r", "~$*",      "$RECYCLE.BIN", "*:Zone.Identifier", "*~"};
  const fs::path name = path.filename();
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), FNM_CASEFOLD) == 0; });
}

std::vector<fs::path> files_under(const fs::path& folder) {
  if (is_run_folder(folder))
    throw BadInput("{} is a run folder, not data; to start from it, pass --model", folder.string());
  Finder finder;
  finder.add_folder(folder);
  return std::move(finder.files);
}

std::vector<InputFile> find_input_files(const std::vector<std::string>& paths) try {
  std::vector<InputFile> files;
  for (const std::string& path : paths) {
    Finder finder;
    if (fs::is_directory(path)) {
      finder.files = files_under(path);
      if (finder.files.empty()) throw BadInput("the folder {} holds no files to read", path);
    } else if (fs::exists(path)) {
      files.push_back({path, true});
    } else if (path.find_first_of("*?[{~") != std::string::npos) {
      finder.add_glob(path);
      if (finder.files.empty()) throw BadInput("no file matches {}", path);
    } else {
      throw BadInput("cannot read {}: there is no such file or folder", path);
    }
    for (const fs::path& found : finder.files) files.push_back({found, false});
  }
  return files;
} catch (const fs::filesystem_error& error) {
  throw BadInput("cannot read {}: {}", error.path1().string(), error.code().message());
}

}  // namespace headroom::data
