#include "settings/command.h"
#include "tasks/doctor/commands.h"

int main(int argc, char** argv) {
  return headroom::settings::run_command([&] { headroom::tasks::doctor(argc, argv); });
}
