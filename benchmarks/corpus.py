"""Measures how nmt-train's start-up time and memory grow with the corpus, from a cold cache."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy

import harness
from updates import read_updates

SYLLABLES = [
    a + b for a in [*"bdfghklmnprstvwz", "sch", "st", "tr", ""] for b in [*"aeiouä", "en", "er", "ei", "an"]
]
STEPS = 20


def write_text(path: Path, lines: int, seed: int) -> None:
    """Lines of 23 words on average, as in news. A million different words follow Zipf's law."""
    draw = numpy.random.default_rng(seed)
    parts = draw.choice(numpy.array(SYLLABLES, object), (1_000_000, 5))
    words = numpy.array(
        ["".join(row[: 1 + len(str(rank)) // 2]) + " " for rank, row in enumerate(parts)], object
    )
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, lines, 100_000):
            ends = draw.integers(4, 43, min(100_000, lines - start)).cumsum()
            tokens = words[(len(words) ** draw.random(ends[-1])).astype(int) - 1]
            tokens[ends - 1] += ".\n"
            file.write("".join(tokens))


def measure(options: argparse.Namespace, pairs: int) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as name:
        folder = Path(name)
        command = [options.bin / "nmt-train", "--model", options.model, "--out", folder / "run"]
        for seed, side in enumerate(["src", "tgt"]):
            write_text(folder / side, pairs, seed)
            command += [f"--{side}", folder / side]
        command += ["--vocab-size", 32_000, "--batch-size", 4096, "--steps", STEPS, "--eval-every", 0]
        command += ["--sample-every", 0, *harness.headroom_flags(options)]
        seconds, _ = harness.run(command, {"HEADROOM_CACHE": str(folder / "cache")})
        updates = read_updates(folder / "run/metrics.jsonl")
        size = sum((folder / side).stat().st_size for side in ["src", "tgt"])
    start_up = seconds - sum(update["seconds"] for update in updates)
    return [f"{size / 2**20:,.0f}", f"{start_up:.1f}", f"{updates[-1]['memory'] / 2**20:,.0f}"]


def main() -> int:
    parser = harness.common_options(__doc__)
    parser.set_defaults(model="transformer-mini")
    parser.add_argument("--pairs", type=harness.positive, nargs="+", default=[300_000, 3_000_000])
    options = parser.parse_args()
    title = f"{options.model}, 32,000 subwords, {STEPS} updates\n{harness.describe_machine(options)}"
    try:
        rows = {f"{pairs:,} pairs": measure(options, pairs) for pairs in options.pairs}
    except harness.RunError as error:
        sys.exit(f"nmt-train failed: {error}")
    return harness.report(title, ["text MiB", "s outside updates", "peak MiB"], rows)


if __name__ == "__main__":
    sys.exit(main())
