"""nmt-train from two text files to a translator."""

import json
import re
import signal

import pytest
import torch
from safetensors.torch import load_file

import toy_language as toy


def test_it_learns_and_keeps_the_best_model(toy_run):
    lines = [json.loads(line) for line in (toy_run / "metrics.jsonl").read_text().splitlines()]
    kept = json.loads((toy_run / "model/headroom.json").read_text())["validation"]["others"]["bleu"]
    assert kept >= max(line["bleu"] for line in lines if "bleu" in line) > 80
    items = [line["items"] for line in lines if "items" in line]
    assert sum(items) / len(items) == pytest.approx(256, abs=1)


def test_raw_text_needs_no_other_setting(nmt):
    result = nmt.run("nmt-train", "--src", "train.aa", "--tgt", "train.bb", "--steps", 2)
    for choice in [
        "transformer-mini",
        "shared embeddings",
        "subwords",
        "dropout 0.2",
        "146 pairs for validation",
        "149 held out",  # with those that have the same source
    ]:
        assert choice in result.stderr
    assert nmt.run("nmt-translate", "runs/nmt-train-aa-bb", stdin="ba den\n").stdout.count("\n") == 1


@pytest.mark.parametrize(
    ("model", "lines", "count"),
    [("transformer", 50_000, "120,992,081"), ("transformer-mini", 9_999, "2,615,568")],
)
def test_parameter_counts(nmt, model, lines, count):
    words = ["<blank>", "<s>", "</s>", *toy.WORDS, *map(str.upper, toy.WORDS), *map(str, range(lines))]
    (nmt.folder / "vocab").write_text(toy.as_text(words[:lines]))
    flags = ["--src-vocab", "vocab", "--tgt-vocab", "vocab", "--model", model, "--dry-run"]
    assert (
        f"{count} parameters" in nmt.run("nmt-train", "--src", "train.aa", "--tgt", "train.bb", *flags).stderr
    )


def test_noam(nmt):
    nmt.run(*toy.training("--steps", 20, "--schedule", "noam", "--lr", 2 * 32**-0.5 * 4**-0.5, "--warmup", 4))
    expected = [2 * 32**-0.5 * min(step**-0.5, step * 4**-1.5) for step in range(1, 21)]
    assert list(nmt.metrics("lr").values()) == pytest.approx(expected)


def test_the_model_is_the_mean_of_the_last_weights(nmt):
    flags = ["--schedule", "constant", "--warmup", 0, "--eval-every", 0, "--average", 3, "--average-every", 2]
    weights = []
    for steps in [6, 8, 9]:
        nmt.run(*toy.training(*flags, "--steps", steps))
        weights.append(load_file(nmt.checkpoints()[-1] / "model.safetensors"))
    for name, mean in load_file(nmt.folder / "run/model/model.safetensors").items():
        torch.testing.assert_close(mean, sum(each[name] for each in weights) / 3)
    assert len(list((nmt.folder / "run/checkpoints").glob("weights-*"))) == 2
    before = nmt.files()
    assert "finished" in nmt.run(*toy.training(*flags, "--steps", 9)).stderr
    assert nmt.files() == before


def test_an_interrupted_run_ends_with_the_same_model(nmt):
    flags = ["--steps", 300, "--eval-every", 50, "--attention-dropout", 0.1, "--ffn-dropout", 0.1]
    nmt.run(*toy.training(*flags, out="whole"))
    process = nmt.start(*toy.training(*flags))
    while "Validation" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130
    assert "Resuming" in nmt.run(*toy.training(*flags)).stderr
    assert nmt.metrics("loss") == nmt.metrics("loss", "whole")
    assert nmt.files("run/model") == nmt.files("whole/model")


@pytest.mark.parametrize("flag", ["--dropout", "--attention-dropout", "--ffn-dropout"])
def test_each_dropout_acts_and_does_not_depend_on_the_cut(nmt, flag):
    def loss(out, *flags):
        nmt.run(
            *toy.training(
                "--steps", 1, "--eval-every", 0, "--precision", "fp32", "--dropout", 0, *flags, out=out
            )
        )
        return nmt.metrics("loss", out)[1]

    dropped = loss("whole", flag, 0.5)
    assert loss("cut", flag, 0.5, "--micro-batch", 40) == pytest.approx(dropped, rel=1e-5)
    assert loss("none") != pytest.approx(dropped, rel=1e-4)


def test_fine_tuning_starts_from_the_earlier_model(nmt, toy_run):
    text = toy.write_pairs(nmt.folder, "new", 1000, 5)
    nmt.run("nmt-train", *text, "--model", toy_run, "--out", "run", "--steps", 3)
    assert nmt.metrics("bleu")[0] > 80
    refused = nmt.run("nmt-train", *text, "--model", toy_run, "--width", 64, status=2)
    assert "--width cannot change" in refused.stderr


def test_validation_by_time_does_not_use_up_patience(nmt):
    flags = ["--eval-every", 10**6, "--eval-interval", 1e-6, "--patience", 1, "--lr", 0]
    nmt.run(*toy.training("--steps", 5, *flags))
    assert list(nmt.metrics("val_loss")) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("flags", [["--lr", 0], ["--best-by", "loss", "--min-improvement", 5]])
def test_it_stops_early(nmt, flags):
    result = nmt.run(*toy.training("--steps", 100, "--eval-every", 2, "--patience", 2, *flags))
    assert "Stopped early" in result.stderr
    assert max(nmt.metrics("loss")) == 6


def test_a_run_of_days_names_a_quicker_command(nmt):
    process = nmt.start(*toy.training("--steps", 10**9))
    while "days" not in (line := process.stderr.readline()):
        assert line
    process.terminate()
    process.communicate()
    command = re.search(r"try (nmt-train .*)", line)[1].split()
    assert "Plan:" in nmt.run(*command, "--dry-run").stdout


def test_a_time_limit_shortens_the_warm_up_and_ends_in_a_decay(nmt):
    nmt.run(*toy.training("--max-time", "2s", "--lr", 0.01, "--warmup", 10**6, "--eval-every", 0))
    rates = list(nmt.metrics("lr").values())
    assert max(rates) > 0.005 > rates[-1]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--model", "transformer-mimi"], "did you mean transformer-mini"),
        (["--heads", 5], "divided among 5 heads"),
        (["--embeddings", "shared"], "one vocabulary for both"),
        (["--weights", "1,x"], "--weights must be numbers"),
        (["--vocab-size", 500], "vocabularies were given"),
    ],
)
def test_bad_settings(nmt, flags, words):
    assert words in nmt.run(*toy.training(*flags), status=2).stderr
    assert not (nmt.folder / "run").exists()


@pytest.mark.parametrize(
    ("length", "dropout"),
    [
        ([], 0.3),
        (["--epochs", 25], 0.3),
        (["--epochs", 12], 0.2),
        (["--steps", 50], 0.2),
        (["--max-time", "1h"], 0.3),
    ],
)
def test_a_short_run_takes_less_dropout(nmt, length, dropout):
    assert f"dropout {dropout}," in nmt.run(*toy.training("--dry-run", *length)).stderr


def test_scores_on_other_validation_data_are_not_compared(nmt):
    nmt.run(*toy.training("--steps", 60, "--lr", 0.01, "--best-by", "loss"))
    easy = min(nmt.metrics("val_loss").values())
    (nmt.folder / "valid.bb").write_text("spare1 spare2 spare3\n" * 40)
    nmt.run(*toy.training("--steps", 62))
    assert nmt.metrics("val_loss")[62] > easy
    assert json.loads((nmt.folder / "run/model/headroom.json").read_text())["step"] > 60


def test_eval_only_needs_a_model(nmt):
    assert "needs a model" in nmt.run(*toy.training("--eval-only", out="typo"), status=2).stderr
    assert not (nmt.folder / "typo").exists()
