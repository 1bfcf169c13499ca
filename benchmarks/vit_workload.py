"""Training a ViT, as train.py sees it: the options, the data and the two programs to run."""

import argparse
from pathlib import Path

import harness
from photos import write_photos

COMMAND = "vit-train"
ONLY_TRAIN = ["--eval-every", "0"]
PEER = harness.FOLDER / "vit_train_peer.py"
ITEMS = "images"
BATCH_SIZES = {"cpu": 16, "cuda": 256}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, help="a folder of class folders (default: generated)")
    parser.set_defaults(model="B/16")


def describe(options: argparse.Namespace) -> str:
    weights = " from scratch" if options.from_scratch else ""
    return f"ViT {options.model}{weights}, {options.batch_size} images an update"


def prepare(options: argparse.Namespace, folder: Path) -> list[object]:
    """Makes the data in `folder`. Returns the arguments that Headroom and the peer share."""
    small = options.model == "mini"
    images = options.images or folder / "photos"
    if not options.images:
        write_photos(images, count=200, size=(32, 32) if small else (500, 375))
    sizes = ["--batch-size", options.batch_size, *(["--image-size", 32] if small else [])]
    return [images, "--model", options.model, *sizes, *(["--from-scratch"] if options.from_scratch else [])]
