"""Checks that the C++ files named, relative to the checkout's root, include only the layers below them."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each layer uses directly. It may also include whatever those use.
USES = {
    "runtime": [],
    "settings": ["data"],
    "data": ["runtime"],
    "ops": ["runtime"],
    "extension": ["ops"],
    "nn": ["ops"],
    "formats": ["ops"],
    "models": ["nn"],
    "decode": ["nn", "data"],
    "ranks": ["runtime"],
    "report": ["runtime"],
    "train": ["formats", "ops", "ranks", "report", "settings"],
    "tasks": ["train", "decode", "formats", "models", "data", "settings"],
    "app": ["tasks"],
}
UNRESTRICTED = {"tests", "benchmarks", "examples"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)')


def layer_of(path: str) -> str:
    return path.removeprefix("modules/").split("/")[0]


def visible_from(layer: str) -> set[str]:
    return {layer}.union(*map(visible_from, USES[layer]))


def faults(path: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer in UNRESTRICTED:
        return
    if layer not in USES:
        yield f"{path}: {layer} is no known layer; add it to scripts/check_includes.py"
        return
    forbidden = (USES.keys() | UNRESTRICTED) - visible_from(layer)
    for number, line in enumerate(Path(path).read_text(encoding="utf-8").splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        if ".." in include[1].split("/"):
            yield f"{path}:{number}: name {include[1]} from its layer's folder, without '..'"
        elif layer_of(include[1]) in forbidden:
            yield f"{path}:{number}: {layer} may not include {include[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(fault for path in sys.argv[1:] for fault in faults(path)) or None)
