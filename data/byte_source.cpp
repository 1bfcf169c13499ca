#include "data/byte_source.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <string>

#include "runtime/error.h"

namespace headroom::data {

ByteSource::ByteSource(const fs::path& path) : file_(path, File::Mode::read) {
  std::string magic(2, '\0');
  if (pread(file_.descriptor(), magic.data(), magic.size(), 0) != 2 || magic != "\x1F\x8B") return;
  archive_ = {gzdopen(fcntl(file_.descriptor(), F_DUPFD_CLOEXEC, 0), "rb"), gzclose};
  if (!archive_) throw Failure("cannot open {}: too many files are open", path.string());
}

size_t ByteSource::read(char* destination, size_t bytes) {
  if (!archive_) {
    const ssize_t count = ::read(file_.descriptor(), destination, bytes);
    if (count < 0)
      throw BadInput("cannot read {}: {}", path().string(), std::generic_category().message(errno));
    return count;
  }
  const int count = gzread(archive_.get(), destination, bytes);
  int status = Z_OK;
  gzerror(archive_.get(), &status);
  if (status != Z_OK) {
    throw BadInput("{} is a gzip file that is cut short or damaged; copy or download it again",
                   path().string());
  }
  return count;
}

bool ByteSource::ready() const {
  pollfd wanted{.fd = file_.descriptor(), .events = POLLIN};
  return poll(&wanted, 1, 0) > 0;
}

}  // namespace headroom::data
