"""Times decoding, cropping and resizing on one core against Pillow, and the start of a run on many files."""

import argparse
import math
import os
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from PIL import Image

import harness
from photos import write_photos

SIDE = 224


def load_with_pillow(path: Path, draft: bool, chance: random.Random) -> None:
    """The crops are distributed as Headroom's. With `draft`, Pillow decodes at a reduced scale too."""
    side, stretch = math.sqrt(chance.uniform(0.4, 1)), (4 / 3) ** chance.uniform(-0.5, 0.5)
    across, down = min(1, side * stretch), min(1, side / stretch)
    with Image.open(path) as picture:
        if draft:
            picture.draft("RGB", (math.ceil(SIDE / across), math.ceil(SIDE / down)))
        width, height = picture.size
        left, top = int(chance.uniform(0, 1 - across) * width), int(chance.uniform(0, 1 - down) * height)
        box = (left, top, left + int(across * width), top + int(down * height))
        rgb = picture if picture.mode == "RGB" else picture.convert("RGB")
        rgb.crop(box).resize((SIDE, SIDE), Image.Resampling.BILINEAR)


def time_pillow(paths: list[Path], draft: bool) -> float:
    chance, count, start = random.Random(0), 0, time.perf_counter()
    while time.perf_counter() - start < 1:
        for path in paths:
            load_with_pillow(path, draft, chance)
        count += len(paths)
    return (time.perf_counter() - start) / count


def time_headroom(paths: list[Path], program: Path) -> float:
    return float(harness.run([program, SIDE, *paths], {"OMP_NUM_THREADS": "1"})[1])


def compare(folder: Path, options: argparse.Namespace) -> list[str]:
    paths = sorted(folder.rglob("*.jpg"))[:500]
    contenders = {
        "headroom": partial(time_headroom, paths, options.bin.parent / "benchmarks/image_loading"),
        "Pillow": partial(time_pillow, paths, False),
        "Pillow with draft": partial(time_pillow, paths, True),
    }
    results = harness.alternate(contenders, options.rounds)
    if not all(results.values()):
        return []
    ours, *theirs = map(median, results.values())
    return [f"{1000 * ours:.3g}", *(f"{1000 * peer:.3g} ({harness.ratio(peer, ours)})" for peer in theirs)]


def time_start(photos: Path, folder: Path, options: argparse.Namespace) -> float:
    """The whole of a one-update run of the small model. The files are links to a few photos."""
    originals = sorted(photos.rglob("*.jpg"))
    for number in range(options.files):
        path = folder / f"many/class-{number % 100}/{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(originals[number % len(originals)], path)
    command = [options.bin / "vit-train", folder / "many", "--from-scratch", "--steps", 1, "--eval-every", 0]
    return harness.run([*command, "--out", folder / "run", *harness.headroom_flags(options)], {})[0]


def main() -> int:
    parser = harness.common_options(__doc__)
    parser.add_argument("--images", type=Path, help="a folder of your own JPEG files, to time as well")
    parser.add_argument("--files", type=harness.positive, default=100_000, help="default: 100,000")
    options = parser.parse_args()
    rows = {options.images.name: compare(options.images, options)} if options.images else {}
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as name:
        folder = Path(name)
        for count, size in [(100, (500, 375)), (20, (1600, 1200)), (6, (4000, 3000))]:
            write_photos(folder / str(size[0]), count, size)
            rows[f"{size[0]} x {size[1]}"] = compare(folder / str(size[0]), options)
        start = time_start(folder / "500", folder, options)
    title = (
        f"{harness.describe_machine(options)}\nOne update on {options.files:,} files: {start:.1f} s in all\n"
        f"Milliseconds to make a {SIDE} x {SIDE} crop, and the ratio to Headroom's"
    )
    return harness.report(title, ["headroom", "Pillow", "Pillow with draft"], rows)


if __name__ == "__main__":
    sys.exit(main())
