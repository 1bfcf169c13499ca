"""Fine-tuning GPT-2, as train.py sees it: the options, the data and the two programs to run."""

import argparse
import random
from pathlib import Path

import harness

COMMAND = "gpt2-finetune"
ONLY_TRAIN = ["--eval-every", "0", "--sample-every", "0"]
PEER = harness.FOLDER / "gpt2_train_peer.py"
ITEMS = "tokens"
BATCH_SIZES = {"cpu": 1, "cuda": 32}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--context", type=harness.positive, default=1024, help="default: 1024")
    parser.add_argument("--text", type=Path, help="default: generated")


def describe(options: argparse.Namespace) -> str:
    weights = " from scratch" if options.from_scratch else ""
    return f"{options.model}{weights}, {options.batch_size} x {options.context} tokens an update"


def generate_text(lines: int) -> str:
    choose = random.Random(0).choice
    people = ["The king", "A soldier", "My sister", "The old fool", "Her servant", "No stranger"]
    verbs = ["remembers", "fears", "follows", "forgives", "seeks", "betrays", "praises"]
    things = ["the crown", "a letter", "the night", "his brother", "our city", "the storm", "their song"]
    times = ["at dawn", "in silence", "once more", "before the feast", "for love", "without cause"]
    return "".join(
        f"{choose(people)} {choose(verbs)} {choose(things)} {choose(times)}.\n" for _ in range(lines)
    )


def prepare(options: argparse.Namespace, folder: Path) -> list[object]:
    """Makes the data in `folder`. Returns the arguments that Headroom and the peer share."""
    text = options.text or folder / "benchmark.txt"
    if not options.text:
        text.write_text(generate_text(50_000))
    sizes = ["--batch-size", options.batch_size, "--context", options.context]
    return [text, "--model", options.model, *sizes, *(["--from-scratch"] if options.from_scratch else [])]
