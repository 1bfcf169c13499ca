#pragma once

// Random changes to a picture that keep what it shows.

#include "data/image.h"
#include "runtime/random.h"

namespace headroom::data {

// A part with two fifths or more of the area, and nearly the picture's own shape.
Box random_box(int width, int height, Dice& dice);

// Moves the picture by up to an eighth of its size, which blurs a tiny one less than a crop would.
Image random_shift(const Image& image, Dice& dice);

Image mirror(Image image);

// RandAugment (Cubuk et al. 2020): two of fourteen changes of tone and shape, each of a random strength.
Image rand_augment(Image image, Dice& dice);

// Mixup or CutMix, of two images of one size. Returns the share of the result that comes from `other`.
double mix(Image& image, const Image& other, Dice& dice);

}  // namespace headroom::data
