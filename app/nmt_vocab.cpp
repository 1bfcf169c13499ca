#include "settings/command.h"
#include "tasks/nmt/commands.h"

int main(int argc, char** argv) {
  return headroom::settings::run_command([&] { headroom::tasks::nmt_vocab(argc, argv); });
}
