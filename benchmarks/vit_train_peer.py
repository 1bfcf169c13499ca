"""Trains a ViT in PyTorch. It takes vit-train's flags, and train.py runs it.

Its weights are random, which takes the same time. Its batch is on the device beforehand, so unlike Headroom
it neither decodes nor augments.
"""

import argparse
import itertools
import time
from pathlib import Path
from typing import Any

import torch

import peer_runtime
from vit_peer_model import Vit

# Width, layers and heads.
SIZES = {"ti": (192, 12, 3), "s": (384, 12, 6), "b": (768, 12, 12), "l": (1024, 24, 16), "h": (1280, 32, 16)}
MINI = (128, 4, 4)


def make_config(options: argparse.Namespace) -> dict[str, int]:
    size, _, patch = options.model.lower().partition("/")
    if size != "mini" and not (size in SIZES and patch.isdigit()):
        raise SystemExit("the peer takes --model mini, or a size and a patch such as B/16")
    width, layers, heads = SIZES.get(size, MINI)
    return {
        "hidden_size": width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "intermediate_size": 4 * width,
        "patch_size": int(patch or 4),
        "image_size": options.image_size,
        "num_labels": sum(path.is_dir() for path in options.images.iterdir()),
    }


def choose_cpu_attention(model: Vit, options: argparse.Namespace) -> None:
    """On a CPU, two matrix products and a softmax can be faster than the fused attention."""
    block = model.blocks[0]
    seconds: dict[bool, float] = {}
    x = torch.randn(options.batch_size, *model.positions.shape[1:])
    precision = options.peer.precision
    for plain in [False, True] * 3:
        block.plain_attention = plain
        start = time.perf_counter()
        with torch.autocast("cpu", peer_runtime.TYPES[precision], enabled=precision != "fp32"):
            loss = block(x).sum()
        loss.backward()
        seconds[plain] = min(seconds.get(plain, float("inf")), time.perf_counter() - start)
    model.zero_grad()
    for block in model.blocks:
        block.plain_attention = seconds[True] < seconds[False]


def make_model(config: dict[str, int], options: argparse.Namespace) -> Any:
    if not options.peer.tuned:
        import transformers

        return transformers.ViTForImageClassification(transformers.ViTConfig(**config))
    model = Vit(argparse.Namespace(**config), 0.1 if options.from_scratch or options.model == "mini" else 0)
    if options.device == "cpu":
        choose_cpu_attention(model, options)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("--from-scratch", action="store_true")
    parser.add_argument("--image-size", type=int, default=224)
    for flag in ["--model", "--out"]:
        parser.add_argument(flag, required=True)
    for flag in ["--steps", "--batch-size"]:
        parser.add_argument(flag, type=int, required=True)
    options = peer_runtime.peer_options(parser)

    config, count, side = make_config(options), options.batch_size, options.image_size
    batch = {
        "pixel_values": torch.randn(count, 3, side, side, device=options.device),
        "labels": torch.randint(config["num_labels"], (count,), device=options.device),
    }
    peer_runtime.train(make_model(config, options), itertools.repeat((batch, count)), options)


if __name__ == "__main__":
    main()
