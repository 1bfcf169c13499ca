// image_loading SIDE IMAGE...: decodes, crops at random and resizes each image as training does, on one
// thread, for a second or more. Prints the seconds that an image takes.

#include "data/image_augment.h"
#include "data/image_file.h"
#include "runtime/stopwatch.h"
#include "settings/command.h"

#include <fmt/format.h>

int main(int argc, char** argv) {
  using namespace headroom;
  return settings::run_command([&] {
    Dice dice(0);
    const auto box = [&](int width, int height) { return data::random_box(width, height, dice); };
    const data::Framing framing{.side = std::stoi(argv[1]), .box = box, .detail = 1};
    data::read_image({argv[2]}, framing);
    const Stopwatch watch;
    int count = 0;
    while (watch.seconds() < 1) {
      for (int i = 2; i < argc; ++i, ++count) data::read_image({argv[i]}, framing);
    }
    fmt::print("{}\n", watch.seconds() / count);
  });
}
