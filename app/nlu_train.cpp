#include "settings/command.h"
#include "tasks/nlu/commands.h"

int main(int argc, char** argv) {
  return headroom::settings::run_command([&] { headroom::tasks::nlu_train(argc, argv); });
}
