"""Headroom's commands are programs in this package's bin/. Python only starts them."""

from pathlib import Path


def load_ops() -> None:
    """Gives PyTorch `torch.ops.headroom`."""
    import torch

    torch.ops.load_library(Path(__file__).with_name("lib") / "libheadroom_torch.so")
