"""JPEG files that cost a decoder about what photographs do."""

from pathlib import Path

import numpy as np
from PIL import Image


def write_photos(folder: Path, count: int, size: tuple[int, int]) -> None:
    """Noise at every scale, in ten class folders, at about 2 bits a pixel."""
    chance = np.random.default_rng(0)
    for number in range(count):
        picture = Image.fromarray(chance.integers(0, 256, (3, 4, 3), dtype=np.uint8)).resize(size)
        for cell, weight in [(32, 0.3), (8, 0.15), (2, 0.08)]:
            noise = chance.integers(0, 256, (size[1] // cell + 1, size[0] // cell + 1), dtype=np.uint8)
            picture = Image.blend(picture, Image.fromarray(noise).resize(size).convert("RGB"), weight)
        path = folder / f"class-{number % 10}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture.save(path, quality=90)
