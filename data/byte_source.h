#pragma once

#include <memory>

#include "runtime/files.h"

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's

namespace headroom::data {

// The bytes of a file or pipe. A file whose contents are gzip is unpacked, whatever its name.
class ByteSource {
 public:
  explicit ByteSource(const fs::path& path);

  // Waits for one byte at least, and returns 0 only at the end. A damaged archive is a BadInput.
  size_t read(char* destination, size_t bytes);
  // Whether read would return at once.
  [[nodiscard]] bool ready() const;

  [[nodiscard]] const fs::path& path() const { return file_.path(); }

 private:
  File file_;
  std::shared_ptr<gzFile_s> archive_;
};

}  // namespace headroom::data
