"""A language pair that a tiny model learns in seconds: each word is respelt, and their order is reversed."""

import random

WORDS = [a + b for a in "bdfgklmnpr" for b in ["a", "en", "io", "ul"]]
SIZES = ["--layers", 2, "--width", 32, "--heads", 2, "--ffn", 64]
VOCABULARIES = ["--src-vocab", "vocab.aa", "--tgt-vocab", "vocab.bb"]


def translated(sentence):
    return " ".join(word.upper() for word in reversed(sentence.split()))


def sentences(count, seed):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=chance.randint(2, 7))) for _ in range(count)]


def as_text(lines):
    return "".join(line + "\n" for line in lines)


def write_pairs(folder, name, count, seed):
    sources = sentences(count, seed)
    (folder / f"{name}.aa").write_text(as_text(sources))
    (folder / f"{name}.bb").write_text(as_text(map(translated, sources)))
    return ["--src", f"{name}.aa", "--tgt", f"{name}.bb"]


def write_corpus(folder):
    """Writes train.*, valid.* and vocab.*. The vocabularies differ in size, so a mix-up shows."""
    specials = ["<blank>", "<s>", "</s>"]
    spare = [f"spare{i}" for i in range(150)]
    (folder / "vocab.aa").write_text(as_text(specials + WORDS))
    (folder / "vocab.bb").write_text(as_text(specials + spare + [word.upper() for word in WORDS]))
    write_pairs(folder, "train", 3000, 1)
    write_pairs(folder, "valid", 40, 2)


def training(*arguments, out="run"):
    text = ["--src", "train.aa", "--tgt", "train.bb", "--valid-src", "valid.aa", "--valid-tgt", "valid.bb"]
    recipe = ["--batch-size", 256, "--sample-every", 0, "--threads", 1]
    return ["nmt-train", *text, *VOCABULARIES, *SIZES, *recipe, "--out", out, *arguments]
