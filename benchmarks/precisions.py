"""Runs a training command in fp32 with several seeds, and in other precisions, and compares the last scores.

scripts/benchmark precisions -- vit-train cifar10 --from-scratch --steps 300
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness


def last_scores(command: list[object], precision: str, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as folder:
        harness.run([*command, "--precision", precision, "--seed", seed, "--out", Path(folder, "run")], {})
        lines = Path(folder, "run/metrics.jsonl").read_text().splitlines()
    scores: dict[str, float] = [record for record in map(json.loads, lines) if "val_loss" in record][-1]
    return scores


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--bin", type=Path, default=harness.FOLDER.parent / "build/bin")
    parser.add_argument("--seeds", type=harness.positive, default=3, help="of fp32 (default: 3)")
    parser.add_argument("--precisions", nargs="+", default=["int8", "bf16", "int16"], help="with seed 1")
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    command = [options.bin / options.command[0], *options.command[1:], "--threads", 1]
    runs = [(name, 1) for name in options.precisions] + [("fp32", i + 1) for i in range(options.seeds)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:  # nothing is timed
        results = list(pool.map(lambda run: last_scores(command, *run), runs))
    rows = {
        f"{name}, seed {seed}": [f"{value:.5g}" for value in scores.values()]
        for (name, seed), scores in zip(runs, results, strict=True)
    }
    return harness.report(" ".join(options.command), list(results[0]), rows)


if __name__ == "__main__":
    sys.exit(main())
