#include "settings/command.h"
#include "tasks/nmt/opennmt_command.h"

int main(int argc, char** argv) {
  using namespace headroom::tasks;
  return headroom::settings::run_command([&] { run_nmt(NmtProgram::train, argc, argv); });
}
