"""Training a translator, as train.py sees it: the options, the data and the two programs to run."""

import argparse
import random
import sys
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import harness

COMMAND = "nmt-train"
ONLY_TRAIN = ["--eval-every", "0", "--sample-every", "0", "--valid-pairs", "0", "--source-end=false"]
PEER = harness.FOLDER / "nmt_train_peer.py"
ITEMS = "target tokens"
BATCH_SIZES = {"cpu": 3072, "cuda": 24576}

Sentences = list[list[str]]


@dataclass(frozen=True)
class Recipe:
    vocabulary: int  # rows of an embedding table, 4 of them special
    length: int | None  # of every sentence, so that the peer pads nothing; None: as varied as image captions
    flags: str


RECIPES = {
    "transformer": Recipe(
        50_001,
        32,
        "--layers 6 --width 512 --heads 8 --ffn 2048 --embeddings separate "
        "--dropout 0.1 --attention-dropout 0.1 --ffn-dropout 0.1",
    ),
    "transformer-mini": Recipe(
        10_000,
        None,
        "--layers 4 --width 128 --heads 4 --ffn 256 --embeddings shared "
        "--dropout 0.3 --attention-dropout 0 --ffn-dropout 0",
    ),
}


def read_lines(path: Path) -> list[str]:
    return path.read_bytes().decode("utf-8-sig").removesuffix("\n").split("\n")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(model="transformer")
    parser.add_argument(
        "--text",
        type=Path,
        nargs=2,
        metavar=("SRC", "TGT"),
        help=f"default: generated to suit --model, which is {' (the default) or '.join(RECIPES)}",
    )


def describe(options: argparse.Namespace) -> str:
    if options.model not in RECIPES:
        sys.exit(f"--model must be {' or '.join(RECIPES)}")
    text = options.text[0].name if options.text else "generated text"
    rows = RECIPES[options.model].vocabulary
    return f"{options.model} on {text}, {rows:,} ids, {options.batch_size:,} target tokens an update"


def generate_pairs(recipe: Recipe, count: int = 30_000) -> tuple[list[str], Sentences, Sentences]:
    """A vocabulary and both sides. Words follow Zipf's law."""
    draw = random.Random(0)
    words = [f"w{rank}" for rank in range(recipe.vocabulary - 4)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    sources, targets = [], []
    for _ in range(count):
        if recipe.length:
            source, target = recipe.length, recipe.length - 1  # and </s>
        else:
            source = max(2, round(draw.lognormvariate(2.6, 0.3)))
            target = max(1, round(source * draw.lognormvariate(0, 0.17)))
        sources.append(draw.choices(words, cum_weights=weights, k=source))
        targets.append(draw.choices(words, cum_weights=weights, k=target))
    return words, sources, targets


def split_pairs(options: argparse.Namespace, folder: Path) -> tuple[list[str], Sentences, Sentences]:
    """The same from real text, in the subwords that Headroom learns."""
    import sentencepiece

    learn = [options.bin / "nmt-vocab", "--sentencepiece", "--size", RECIPES[options.model].vocabulary]
    harness.run([*learn, "--save-vocab", folder / "subwords", *options.text], {})
    model = sentencepiece.SentencePieceProcessor(str(folder / "subwords.model"))
    sources, targets = (model.encode(read_lines(path), out_type=str) for path in options.text)
    return read_lines(folder / "subwords.vocab")[3:], sources, targets


def prepare(options: argparse.Namespace, folder: Path) -> list[object]:
    """Makes the data in `folder`. Returns the arguments that Headroom and the peer share."""
    recipe = RECIPES[options.model]
    words, sources, targets = split_pairs(options, folder) if options.text else generate_pairs(recipe)
    vocabulary = [[word] for word in ["<blank>", "<s>", "</s>", *words]]
    arguments: list[object] = ["--model", options.model, "--batch-size", options.batch_size]
    files = {"src": sources, "tgt": targets, "src-vocab": vocabulary, "tgt-vocab": vocabulary}
    for name, lines in files.items():
        (folder / name).write_text("".join(" ".join(line) + "\n" for line in lines), encoding="utf-8")
        arguments += [f"--{name}", folder / name]
    return [*arguments, *recipe.flags.split(), "--label-smoothing", 0.1]
