"""What a run learns and records."""

import json

import pytest
import torch
from safetensors.torch import load_file

from commands import DEVICE


def test_defaults_end_by_themselves_with_a_better_model(headroom):
    done = headroom.run("gpt2-finetune", "text.txt", "--model", headroom.model)
    out = "runs/gpt2-text"
    scores = headroom.metrics("val_loss", out)
    assert min(scores.values()) < scores[0] - 0.1
    assert done.stderr.startswith(f"Device {DEVICE}")
    assert "\r" not in done.stderr
    assert done.stdout.strip()
    for key in ["loss", "lr", "items", "seconds"]:
        assert list(headroom.metrics(key, out)) == list(range(1, max(scores) + 1))
    assert headroom.run("gpt2-generate", out, "--prompt", "the", "--length", 5).stdout.startswith("the")


def test_no_text_trains_on_the_built_in_example(headroom):
    done = headroom.run("gpt2-finetune", "--model", headroom.model, "--steps", 2)
    assert "built-in example" in done.stderr
    assert len(headroom.metrics("loss", "runs/gpt2-example")) == 2


def test_from_scratch_takes_its_sizes_from_the_settings(headroom):
    headroom.finetune(
        "--from-scratch", "--layers", 1, "--width", 48, "--heads", 3, "--context", 20, "--steps", 60
    )
    config = json.loads((headroom.folder / "run/model/config.json").read_text())
    assert [config[key] for key in ["n_layer", "n_embd", "n_head", "n_positions"]] == [1, 48, 3, 20]
    scores = headroom.metrics("val_loss")
    assert scores[0] == pytest.approx(5.55, abs=0.1)  # log(257)
    assert scores[60] < 2.5


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 2e-3)])
def test_the_cut_into_micro_batches_changes_only_rounding(headroom, precision, tolerance):
    flags = ["--steps", 20, "--batch-size", 5, "--dropout", 0.2, "--precision", precision]
    headroom.finetune(*flags, out="whole")
    assert "192 tokens at a time" in headroom.finetune(*flags, "--micro-batch", 192, out="cut").stderr
    headroom.finetune(*flags, "--dropout", 0, out="undropped")
    whole = headroom.metrics("loss", "whole")
    assert headroom.metrics("loss", "cut") == pytest.approx(whole, rel=tolerance)
    assert headroom.metrics("loss", "undropped") != pytest.approx(whole, rel=tolerance)


def test_early_stopping_keeps_the_best_model(headroom):
    (headroom.folder / "turn.txt").write_text("ab" * 900 + "ba c" * 50)
    done = headroom.finetune("--steps", 500, "--lr", 3e-3, "--eval-every", 3, "--warmup", 0, text="turn.txt")
    scores = headroom.metrics("val_loss")
    best = min(list(scores)[1:], key=scores.get)
    assert "Stopped early" in done.stderr
    assert max(scores) == best + 9
    scored = json.loads(headroom.finetune("--eval-only", text="turn.txt").stdout)
    assert scored == {"step": best, "val_loss": pytest.approx(scores[best])}


def test_epochs_and_time_limit_the_run(headroom):
    (headroom.folder / "even.txt").write_text("x" * 200)
    headroom.finetune("--epochs", 3, "--context", 10, "--batch-size", 4, "--val-fraction", 0, text="even.txt")
    assert sum(headroom.metrics("items").values()) == 600

    headroom.finetune("--max-time", "2s", "--eval-every", 0, out="timed")
    assert sum(headroom.metrics("seconds", "timed").values()) == pytest.approx(2, abs=0.4)
    assert "finished" in headroom.finetune("--max-time", "2s", out="timed").stderr


def test_fp16_skips_an_update_that_overflows(headroom):
    headroom.finetune("--steps", 2, "--precision", "fp16")
    path = headroom.checkpoints()[-1] / "state.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "loss_scale": 2.0**24}))
    headroom.finetune("--steps", 30)
    norms = headroom.metrics("grad_norm")
    skipped = list(norms.values()).count(None)
    state = json.loads((headroom.checkpoints()[-1] / "state.json").read_text())
    assert (norms[3], state["applied"], state["loss_scale"]) == (None, 30 - skipped, 2.0 ** (24 - skipped))
    assert norms[30] > 0


def test_a_diverging_run_stops_and_keeps_its_checkpoint(headroom):
    headroom.finetune("--steps", 3)
    kept = headroom.files("run/model")
    done = headroom.finetune("--steps", 50, "--lr", 1e12, status=1)
    assert "not a finite number" in done.stderr
    assert "checkpoint of step 3 is intact" in done.stderr
    assert headroom.files("run/model") == kept
    headroom.finetune("--steps", 6, "--lr", 1e-4)
    assert all(
        torch.isfinite(t).all() for t in load_file(headroom.checkpoints()[-1] / "model.safetensors").values()
    )


def test_what_cannot_fit_is_refused_and_a_dry_run_writes_nothing(headroom):
    assert "needs" in headroom.finetune("--memory", "100MiB", status=3).stderr
    assert "tokens at a time" in headroom.finetune("--dry-run").stdout
    assert not (headroom.folder / "run").exists()
