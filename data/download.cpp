#include "data/download.h"

#include "data/draft_file.h"
#include "runtime/error.h"
#include "runtime/process.h"

namespace headroom::data {

void download(const std::string& url, const std::string& sha256, const fs::path& destination) {
  const fs::path folder = fs::absolute(destination).parent_path();
  const DraftFile draft(folder);
  const DraftFile checksum(folder);
  File(checksum.path(), File::Mode::create).write(fmt::format("{}  {}\n", sha256, draft.path().string()));

  if (run_program({"curl", "--fail", "--location", "--silent", "--show-error", "--connect-timeout", "20",
                   "--speed-time", "30", "--output", draft.path(), "--url", url}) != 0) {
    throw Failure("cannot download {}; check the network, or save that file as {} yourself", url,
                  destination.string());
  }
  if (run_program({"sha256sum", "--check", "--status", checksum.path()}) != 0) {
    throw Failure("the download of {} has the wrong checksum; a proxy or a login page may have replaced it",
                  url);
  }
  File(draft.path(), File::Mode::read).sync();
  fs::rename(draft.path(), destination);
}

}  // namespace headroom::data
