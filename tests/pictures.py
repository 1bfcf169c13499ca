"""Pictures for the tests, drawn with Pillow."""

import subprocess

import numpy as np
from PIL import Image

from commands import BIN

COLOURS = {"blue": (40, 60, 210), "green": (40, 200, 60), "red": (210, 50, 40)}


def scene(width=96, height=64, seed=0):
    """Smooth, and like none of its own turns or mirror images."""
    cells = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), dtype=np.uint8)
    return Image.fromarray(cells).resize((width, height), Image.Resampling.BICUBIC)


def write_classes(folder, counts, suffix=".png"):
    """Each class is a tint. `counts` has a number of images for some of COLOURS."""
    for name, count in counts.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            picture = scene(24, 20, [number, len(name), len(folder.name)])
            tinted = Image.blend(picture, Image.new("RGB", picture.size, COLOURS[name]), 0.7)
            tinted.save(folder / name / f"{number}{suffix}")
    return folder


def probe(*arguments):
    done = subprocess.run([BIN.parent / "tests/vit_probe", *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr
    return bytearray(done.stdout)


def train(headroom, *flags, folder="data", out="run", **options):
    """A model that is just large enough to tell tints apart."""
    sizes = ["--from-scratch", "--layers", 2, "--width", 32, "--image-size", 16]
    return headroom.run("vit-train", folder, *sizes, "--out", out, *flags, **options)
