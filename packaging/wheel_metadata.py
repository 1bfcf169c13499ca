"""What a wheel says of itself that follows from the sources, and from the torch that it is built with."""

import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path


def dynamic_metadata(settings: Mapping[str, object], project: Mapping[str, object]) -> dict[str, object]:
    torch = ".".join(version("torch").split(".")[:2])
    return {
        "version": re.findall(r"project\(headroom VERSION (\S+)", Path("CMakeLists.txt").read_text())[0],
        # httpx2 2.19 overflows on a very long HF_HUB_ETAG_TIMEOUT, which users of a Hub mirror set.
        "dependencies": [f"torch=={torch}.*", "huggingface_hub", "httpx2<2.19"],
        "scripts": {
            main.stem.replace("_", "-"): f"headroom.launch:{main.stem}"
            for main in sorted(Path("app").glob("*.cpp"))
        },
    }


def dynamic_wheel(settings: Mapping[str, object]) -> dict[str, bool]:
    return {"dependencies": True}
