"""Times gpt2-tokenize and Hugging Face's tokenizers on one text, in alternating processes.

Headroom's time is the whole command with an empty cache: start-up, loading, reading and writing included.
Hugging Face's is its batch call alone.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import harness

Run = tuple[float, int]  # seconds, tokens

# Characters in each item of a batch. Which size is fastest depends on the machine.
PIECE_SIZES = [1 << 10, 1 << 13, 1 << 16]


def pieces_of(text: str, size: int) -> list[str]:
    """Cuts before a blank that follows a letter, which changes no id."""
    pieces = []
    start = 0
    while start < len(text):
        end = text.find(" ", start + size)
        while end > 0 and not text[end - 1].isalpha():
            end = text.find(" ", end + 1)
        end = len(text) if end < 0 else end
        pieces.append(text[start:end])
        start = end
    return pieces


def peer_main(model: str, path: str, method: str, size: str) -> None:
    from transformers import AutoTokenizer

    encode = getattr(AutoTokenizer.from_pretrained(model).backend_tokenizer, method)
    pieces = pieces_of(Path(path).read_text(encoding="utf-8"), int(size))
    start = time.perf_counter()
    encodings = encode(pieces, add_special_tokens=False)
    print(json.dumps([time.perf_counter() - start, sum(map(len, encodings))]))


def time_peer(options: argparse.Namespace, path: Path, method: str, size: int) -> Run:
    command = [sys.executable, __file__, "--peer", options.model, path, method, size]
    environment = {"RAYON_NUM_THREADS": str(options.threads), "TOKENIZERS_PARALLELISM": "true"}
    seconds, tokens = json.loads(harness.run(command, environment | harness.KEEP_MEMORY)[1])
    return seconds, tokens


def time_headroom(options: argparse.Namespace, path: Path) -> Run:
    command = [options.bin / "gpt2-tokenize", path, "--count", "--model", options.model]
    with tempfile.TemporaryDirectory() as cache:
        seconds, count = harness.run([*command, "--threads", options.threads], {"HEADROOM_CACHE": cache})
    return seconds, int(count)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("text", type=Path, help="a UTF-8 file, repeated up to --megabytes")
    add("--megabytes", type=harness.positive, default=16, help="the least to encode (default: 16)")
    add("--bin", type=Path, default=harness.FOLDER.parent / "build/bin", help="Headroom's commands")
    add("--model", default="openai-community/gpt2", help="a Hub name or a folder")
    add("--rounds", type=harness.positive, default=3, help="processes for each contender (default: 3)")
    add("--threads", type=harness.positive, default=len(os.sched_getaffinity(0)), help="for every contender")
    parser.set_defaults(device="cpu")
    options = parser.parse_args()
    text = (options.text.read_text(encoding="utf-8-sig").removesuffix("\n") + "\n").encode()
    text *= -(-options.megabytes * 10**6 // len(text))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input.txt"
        path.write_bytes(text)
        contenders: dict[str, Callable[[], Run]] = {"headroom": partial(time_headroom, options, path)}
        peers = [("encode_batch", PIECE_SIZES[1]), *(("encode_batch_fast", size) for size in PIECE_SIZES)]
        for method, size in peers:
            contenders[f"{method}, pieces of {size:,}"] = partial(time_peer, options, path, method, size)
        results = harness.alternate(contenders, options.rounds)

    seconds = {name: median(run[0] for run in runs) for name, runs in results.items() if runs}
    rows: dict[str, list[str]] = {name: [] for name in results}
    for name, taken in seconds.items():
        speed = f"{len(text) / taken / 1e6:.1f}"
        rows[name] = [f"{results[name][0][1]:,}", speed, harness.ratio(taken, seconds.get("headroom"))]
    title = f"{options.text.name}, {len(text) / 1e6:.1f} MB\n{harness.describe_machine(options)}"
    return harness.report(title, ["tokens", "MB/s", "time ratio"], rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--peer"]:
        peer_main(*sys.argv[2:])
    else:
        sys.exit(main())
