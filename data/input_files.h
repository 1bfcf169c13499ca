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

}  // namespace headroom::data
