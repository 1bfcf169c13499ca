"""nmt-translate as a filter."""

import collections
import math
import re

import pytest

import toy_language as toy


@pytest.fixture
def translate(nmt, toy_run):
    def run(lines, *flags, **options):
        words = ["nmt-translate", toy_run, "--precision", "fp32", *flags]
        return nmt.run(*words, stdin=toy.as_text(lines), **options).stdout.splitlines()

    return run


def test_order_is_kept_whatever_the_batches(translate):
    lines = toy.sentences(100, 6)
    output = translate(lines)
    assert sum(ours == toy.translated(line) for ours, line in zip(output, lines, strict=True)) > 70
    assert translate(lines, "--batch-size", 3, "--threads", 2) == output


def test_a_line_out_for_each_line_in(translate):
    long = " ".join(toy.sentences(400, 7))
    output = translate(["", "ba den", "  \r", long, "ba\u2028den\x0cfa\rgul", "what?"], "--n-best", 2)
    assert [bool(line) for line in output[::2]] == [False, True, False, True, True, True]
    assert len(output) == 12
    assert translate([]) == []


def test_a_typed_line_is_answered_at_once(nmt, toy_run, translate):
    process = nmt.start("nmt-translate", toy_run, "--precision", "fp32")
    for line in ["ba den", "", "fio gul ka"]:
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == translate([line])[0] + "\n"
    process.communicate()
    assert process.returncode == 0


def test_lengths(translate):
    assert len(translate(["ba den fio gul ka"], "--max-length", 2)[0].split()) == 2
    assert len(translate(["ba den"], "--min-length", 5)[0].split()) >= 5


def test_draws_follow_the_model_and_the_seed(translate):
    unsure = ["what what what what"] * 1000
    flags = ["--sample", "--scores", "--max-length", 1, "--min-length", 0]
    draws = translate(unsure, *flags)
    counts = collections.Counter(line.split(" ||| ")[1] for line in draws)
    chances = {text: math.exp(float(score)) for score, text in (line.split(" ||| ") for line in draws)}
    for text, count in counts.most_common(3):
        assert count / 1000 == pytest.approx(chances[text], abs=0.06)
    assert len(counts) > 1
    assert translate(unsure, *flags) == draws != translate(unsure, *flags, "--seed", 2)
    lines = toy.sentences(10, 8)
    assert translate(lines, "--top-k", 1) == translate(lines, "--beam", 1)


def test_a_reference_gives_the_scores_that_validation_gave(nmt, toy_run):
    files = ["--input", "valid.aa", "--output", "ours", "--reference", "valid.bb"]
    printed = nmt.run("nmt-translate", toy_run, "--beam", 1, *files).stdout
    validation = nmt.run(*toy.training("--eval-only", out=toy_run)).stdout
    bleu = float(re.search(r'"bleu":([\d.]+)', validation)[1])
    assert printed.startswith(f"BLEU {bleu:.2f}, chrF ")
    assert (nmt.folder / "ours").read_text().count("\n") == 40


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--reference", "valid.bb"], "valid.bb has 40 lines but the input has 1"),
        (["--input", "train.aa", "--reference", "valid.bb"], "3,000"),
        (["--n-best", 3, "--beam", 2], "needs a --beam"),
        (["--sample", "--beam", 2], "one or the other"),
        (["--input", "valid.aa", "--output", "./valid.aa"], "would be lost"),
    ],
)
def test_bad_settings(nmt, toy_run, flags, words):
    assert words in nmt.run("nmt-translate", toy_run, *flags, stdin="ba\n", status=2).stderr


def test_what_is_not_a_translator(nmt, tiny_model):
    assert "not a model that nmt-train made" in nmt.run("nmt-translate", tiny_model, status=2).stderr
    assert "no run or model folder" in nmt.run("nmt-translate", "absent", status=2).stderr
