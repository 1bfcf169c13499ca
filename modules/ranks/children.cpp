#include "ranks/children.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

#include "runtime/error.h"
#include "runtime/files.h"
#include "runtime/process.h"

namespace headroom::ranks {
namespace {

std::vector<std::string> own_command() {
  std::vector<std::string> words;
  std::istringstream text(read_file("/proc/self/cmdline"));
  for (std::string word; std::getline(text, word, '\0');) words.push_back(word);
  return words;
}

int start(const Placement& place) {
  std::vector<std::string> command = own_command(), variables{place.variable()};
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  const std::vector<char*> arguments = c_strings(command), surroundings = c_strings(variables);
  // Not by its path, where a build may have put another program by now.
  const File program("/proc/self/exe", File::Mode::read);
  const pid_t child = fork();
  if (child < 0)
    throw Failure("cannot start rank {}: {}", place.rank, std::generic_category().message(errno));
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() == place.parent) fexecve(program.descriptor(), arguments.data(), surroundings.data());
  _exit(127);
}

}  // namespace

Children::Children(Placement& place, std::span<const int> cards) {
  place.size = place.local_size = static_cast<int>(cards.size());
  place.store = memfd_create("ranks", 0);  // so they meet with no port, and leave no file
  Placement theirs = place;
  theirs.parent = getpid();
  for (theirs.rank = 1; theirs.rank < place.size; ++theirs.rank) {
    theirs.card = cards[theirs.rank];
    processes_.push_back(start(theirs));
  }
}

Children::~Children() {
  for (const int process : processes_) kill(process, SIGKILL);
  for (const int process : processes_) waitpid(process, nullptr, 0);
}

std::optional<std::string> Children::find_ended() const {
  for (size_t i = 0; i < processes_.size(); ++i) {
    siginfo_t end{};
    if (waitid(P_PID, processes_[i], &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0) continue;
    if (end.si_code == CLD_EXITED) return fmt::format("rank {} failed, as it says above", i + 1);
    return fmt::format("rank {} (process {}) was ended by signal {}{}", i + 1, processes_[i], end.si_status,
                       end.si_status == SIGKILL ? ", which Linux also sends when memory runs out" : "");
  }
  return {};
}

std::optional<std::string> find_piped_argument() {
  for (const std::string& word : own_command()) {
    std::string path = word.starts_with("--") ? word.substr(word.find('=') + 1) : word;
    std::error_code no_path;
    if (path == "/dev/stdin" || fs::is_fifo(path, no_path)) return path;
  }
  return {};
}

}  // namespace headroom::ranks
