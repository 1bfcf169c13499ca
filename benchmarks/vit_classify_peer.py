"""Classifies a folder's pictures with transformers, and prints the seconds that it took after loading."""

import argparse
import time
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, ViTForImageClassification

import peer_runtime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    options = peer_runtime.peer_options(parser)
    model = ViTForImageClassification.from_pretrained(options.model)
    model.to(options.device, peer_runtime.TYPES[options.peer.precision])
    processor = AutoImageProcessor.from_pretrained(options.model)
    paths = sorted(options.folder.rglob("*.jpg"))
    start = time.perf_counter()
    with torch.inference_mode():
        for first in range(0, len(paths), 16):
            pictures = [Image.open(path) for path in paths[first : first + 16]]
            pixels = processor(pictures, return_tensors="pt").pixel_values
            model(pixels.to(model.device, model.dtype)).logits.argmax(1).tolist()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
