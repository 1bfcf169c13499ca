#include "settings/command.h"
#include "tasks/gpt2/commands.h"

int main(int argc, char** argv) {
  return headroom::settings::run_command([&] { headroom::tasks::gpt2_tokenize(argc, argv); });
}
