"""BLEU and chrF against sacreBLEU."""

import random
import subprocess

import pytest

from commands import BIN

sacrebleu = pytest.importorskip("sacrebleu")

PARTS = [
    *[
        "the",
        "cat",
        "Cat",
        "sat",
        "on",
        "größe",
        "猫が",
        "🙂",
        "it's",
        "a-b",
        "3",
        "1,000",
        "2.5",
        "4-5",
        ".",
        ",",
        "...",
        ".,",
        "-7",
        "$",
        "(",
        ")",
        '"',
        "/",
        "\\",
        "_",
        "~",
        "[x]",
    ],
    *["&amp;", "&quot;", "&lt;", "&amp;gt;", "&apos;", "<skipped>", "é.", ".ü"],
    *["\t", "\u00a0", "\u2028", "\u3000", "\x85", "\u200b", "\r "],
]


def noisy_pairs(seed, lines):
    draw = random.Random(seed)
    for _ in range(lines):
        parts = [draw.choice(PARTS) + draw.choice(["", " ", " "]) for _ in range(draw.randrange(25))]
        changed = [part if draw.random() < 0.85 else draw.choice([*PARTS, ""] * 2) for part in parts]
        yield "".join(changed[: draw.randrange(15, 30)]), "".join(parts)


CASES = {
    "long": list(noisy_pairs(0, 2000)),
    **{f"short-{seed}": list(noisy_pairs(seed, 2)) for seed in range(1, 6)},
    "equal": [("a b c d e", "a b c d e")],
    "no four words match": [("a b x c d y", "a b c d")],
    "nothing matches": [("a b c d", "e f g h")],
    "under four words": [("a b", "a b")],
    "empty translation": [("", "a b c d")],
    "short reference": [("abcdefgh ij k l", "ab"), ("a b c d", "a b c d")],
    "separators": [("a\x1fb c d e and some more words", "a b c d e and some more words")],
}


@pytest.mark.parametrize("tokenize", ["13a", "none"])
@pytest.mark.parametrize("case", CASES)
def test_scores_equal_sacrebleu(tmp_path, case, tokenize):
    translations, references = map(list, zip(*CASES[case], strict=True))
    for name, lines in {"translations": translations, "references": references}.items():
        (tmp_path / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
    command = [BIN.parent / "tests/nmt_scores", tmp_path / "translations", tmp_path / "references", tokenize]
    bleu, chrf = map(float, subprocess.check_output(command).split())
    expected = sacrebleu.corpus_bleu(translations, [references], tokenize=tokenize, force=True)
    assert bleu == pytest.approx(expected.score, abs=1e-9)
    assert chrf == pytest.approx(sacrebleu.corpus_chrf(translations, [references]).score, abs=1e-9)
