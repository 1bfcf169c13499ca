#include "data/image_augment.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "data/image_set.h"

namespace headroom::data {
namespace {

Image filled(int width, int height, uint8_t level) {
  Image image = Image::blank(width, height);
  std::ranges::fill(image.bytes, level);
  return image;
}

TEST(ImageAugment, MixReturnsTheShareOfThePixelsThatItTook) {
  for (uint64_t key = 0; key < 200; ++key) {
    Dice dice(key);
    Image image = filled(20, 20, 0);
    const double share = mix(image, filled(20, 20, 255), dice);
    EXPECT_NEAR(std::accumulate(image.bytes.begin(), image.bytes.end(), 0.0) / (255 * 1200), share, 0.004);
  }
}

TEST(ImageAugment, ABoxLiesInsideAPictureOfAnyShape) {
  Dice dice(1);
  for (int i = 0; i < 2000; ++i) {
    const int width = 1 + dice.below(50), height = 1 + dice.below(50);
    const Box box = random_box(width, height, dice);
    EXPECT_TRUE(box.x >= 0 && box.width >= 1 && box.x + box.width <= width);
    EXPECT_TRUE(box.y >= 0 && box.height >= 1 && box.y + box.height <= height);
  }
}

TEST(ImageAugment, RandAugmentVariesWithItsKeyAlone) {
  Image image = Image::blank(9, 9);
  std::iota(image.bytes.begin(), image.bytes.end(), 0);
  std::set<std::vector<uint8_t>> results;
  for (uint64_t key = 0; key < 200; ++key) {
    Dice first(key), second(key);
    const Image changed = rand_augment(image, first);
    EXPECT_EQ(changed.bytes, rand_augment(image, second).bytes);
    results.insert(changed.bytes);
  }
  EXPECT_GT(results.size(), 100);  // on so few pixels, many slight changes round to none
}

TEST(ImageOrder, APassHasEachImageOnceOrRepeatsTheRareOnes) {
  const auto meetings = [](bool balanced, int64_t draws) {
    const ImageOrder order({8, 3, 1}, balanced, 1);
    std::vector<int> counts(12);
    for (int64_t draw = 0; draw < draws; ++draw) ++counts.at(order[draw]);
    return counts;
  };
  EXPECT_EQ(meetings(false, 12), std::vector(12, 1));
  EXPECT_EQ(meetings(true, 3 * 16), (std::vector{3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 12}));
}

}  // namespace
}  // namespace headroom::data
