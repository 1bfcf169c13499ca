"""The ways of running PyTorch that Headroom is compared with."""

import argparse
import re
from dataclasses import dataclass

import harness


@dataclass(frozen=True)
class Peer:
    NAMES = "stock, or {tuned,compiled,autotuned}-{fp32,bf16,fp16}"

    name: str

    @staticmethod
    def parse_list(text: str) -> list["Peer"]:
        names = [] if text == "none" else text.split(",")
        for name in names:
            if not re.fullmatch(r"stock|(tuned|compiled|autotuned)-(fp32|bf16|fp16)", name):
                raise argparse.ArgumentTypeError(f"there is no peer {name}; choose {Peer.NAMES}")
        return [Peer(name) for name in names]

    @property
    def tuned(self) -> bool:
        return self.name != "stock"

    @property
    def precision(self) -> str:
        return self.name.partition("-")[2] or "fp32"

    @property
    def compile_mode(self) -> str | None:
        return {"compiled": "default", "autotuned": "max-autotune"}.get(self.name.partition("-")[0])

    @property
    def environment(self) -> dict[str, str]:
        return harness.KEEP_MEMORY if self.tuned else {}

    def flags(self, options: argparse.Namespace) -> list[str]:
        """What `peer_runtime.peer_options` reads."""
        return ["--peer", self.name, "--device", options.device, "--threads", str(options.threads or 0)]


def default_peers(fastest_precision: str) -> list[Peer]:
    names = ["stock", "tuned-fp32", f"tuned-{fastest_precision}", f"compiled-{fastest_precision}"]
    return [Peer(name) for name in dict.fromkeys(names)]
