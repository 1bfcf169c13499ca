#pragma once

#include <string>
#include <vector>

namespace headroom::data {

struct TextSource {
  std::vector<std::string> paths;  // files, folders, globs or pipes
  std::string encoding = "utf-8";  // an iconv name; a byte-order mark overrides it
  std::string column;              // of CSV and JSON Lines; empty: the lone one, or `text`
};

}  // namespace headroom::data
