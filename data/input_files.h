#pragma once

#include <string>
#include <vector>

#include "runtime/files.h"

namespace headroom::data {

struct InputFile {
  fs::path path;
  bool named;  // by the user, rather than found in a folder or by a glob
};

// Expands folders and globs (`**` too), each in sorted order. Hidden files, what operating systems and
// editors leave behind, and run folders are passed over unless named. A path that gives no file is a
// BadInput.
std::vector<InputFile> find_input_files(const std::vector<std::string>& paths);

// The same for one folder, which may be empty. It lets fs::filesystem_error through.
std::vector<fs::path> files_under(const fs::path& folder);

bool is_litter(const fs::path& path);

}  // namespace headroom::data
