#include "settings/command.h"
#include "tasks/vit/commands.h"

int main(int argc, char** argv) {
  return headroom::settings::run_command([&] { headroom::tasks::vit_train(argc, argv); });
}
