"""Runs keep to their budget, and learn the same on every rung."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.torch import load_file

import toy_language as toy
from commands import BIN, DEVICE
from oracle import error
from pictures import COLOURS, train, write_classes

on_cpu = pytest.mark.skipif(DEVICE != "cpu", reason="it is about the host's memory, or needs a fixed order")


@pytest.mark.parametrize("task", ["gpt2", "nmt", "vit"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("auto", 2e-3)])
def test_recomputing_changes_only_rounding(headroom, task, precision, tolerance):
    toy.write_corpus(headroom.folder)
    write_classes(headroom.folder / "data", dict.fromkeys(COLOURS, 6))
    inner = ["--attention-dropout", 0.1, "--ffn-dropout", 0.1]
    run = {
        "gpt2": lambda *flags, out: headroom.finetune("--batch-size", 3, *flags, out=out),
        "nmt": lambda *flags, out: headroom.run(*toy.training(*inner, *flags, out=out)),
        "vit": lambda *flags, out: train(headroom, *flags, out=out),
    }[task]
    flags = ["--steps", 20, "--lr", 1e-4, "--dropout", 0.2, "--precision", precision, "--eval-every", 0]
    run(*flags, out="kept")
    for level, cut in [("cheap", []), ("all", ["--micro-batch", 100])]:
        assert "recomputing" in run(*flags, "--recompute", level, *cut, out=level).stderr
        for key, allowed in [("loss", tolerance), ("grad_norm", 5 * tolerance)]:
            assert headroom.metrics(key, level) == pytest.approx(headroom.metrics(key, "kept"), rel=allowed)


def weights(headroom, out):
    return load_file(headroom.checkpoints(out)[-1] / "model.safetensors")["transformer.h.1.mlp.c_fc.weight"]


@pytest.mark.parametrize("kernels", ["auto", "reference"])
def test_a_run_resumes_on_any_other_rung(headroom, kernels):
    flags = ["--lr", 1e-3, "--schedule", "constant", "--warmup", 0, "--eval-every", 0, "--batch-size", 2]
    flags += ["--precision", "fp32", "--kernels", kernels]
    headroom.finetune(*flags, "--steps", 12, out="plain")
    rungs = [[], ["--moments", "int8", "--recompute", "all"], ["--micro-batch", 96], ["--moments", "fp32"]]
    for steps, rung in enumerate(rungs, 1):
        said = headroom.finetune(*flags, "--steps", 3 * steps, *rung).stderr
        assert ("8-bit moments" in said) == (steps in [2, 3])
    start = load_file(headroom.model / "model.safetensors")["transformer.h.1.mlp.c_fc.weight"]
    assert error("change", weights(headroom, "run") - start, weights(headroom, "plain") - start) < 0.02
    assert headroom.metrics("loss") == pytest.approx(headroom.metrics("loss", "plain"), rel=1e-3)


@on_cpu
@pytest.mark.parametrize("way", [["--moments", "int8"], ["--lora", 4, "--dropout", 0.1]])
def test_resuming_is_exact(headroom, way):
    flags = [*way, "--schedule", "constant", "--warmup", 0, "--eval-every", 3]
    headroom.finetune(*flags, "--steps", 6, out="unbroken")
    headroom.finetune(*flags, "--steps", 3)
    headroom.finetune(*flags, "--steps", 6)
    for name in ["model.safetensors", "optimizer.safetensors"]:
        ours, theirs = (headroom.checkpoints(out)[-1] / name for out in ["run", "unbroken"])
        assert ours.read_bytes() == theirs.read_bytes()


def test_a_plan_saved_by_version_0_1_is_kept(headroom):
    headroom.finetune("--steps", 2, "--batch-size", 4)
    path = headroom.checkpoints()[-1] / "state.json"
    path.write_text(
        json.dumps({**json.loads(path.read_text()), "plan": {"micro_batch": 192, "loss_rows": 64}})
    )
    assert "192 tokens at a time, in about" in headroom.finetune("--steps", 4).stderr


def test_a_refusal_names_a_budget_that_fits_with_8_bit_moments(headroom):
    flags = ["--from-scratch", "--width", 512, "--steps", 2]
    needed = re.search(r"needs (\d+) MiB", headroom.finetune(*flags, "--memory", "1MiB", status=3).stderr)[1]
    flags += ["--memory", f"{needed}MiB"]
    assert "give --moments int8" in headroom.finetune(*flags, "--moments", "fp32", status=3).stderr
    table = headroom.finetune(*flags, "--dry-run").stdout
    *parts, peak, budget = (int(size.replace(",", "")) for size in re.findall(r"  ([\d,]+) MiB\n", table))
    assert sum(parts) == pytest.approx(peak, abs=4)
    assert peak <= budget == int(needed)
    assert "Expected time" in table
    assert "moments are kept in 8 bits" in headroom.finetune(*flags).stderr


def test_weights_that_do_not_fit_are_refused_before_loading(headroom):
    write_classes(headroom.folder / "data", dict.fromkeys(COLOURS, 2))
    train(headroom, "--steps", 1)
    for command in [["gpt2-generate", headroom.model], ["vit-classify", "run", "data"]]:
        assert "this model needs" in headroom.run(*command, "--memory", "50MiB", status=3).stderr


@on_cpu
def test_random_models_keep_to_random_budgets_as_predicted(headroom):
    sweep = [
        sys.executable,
        Path(__file__).parents[2] / "benchmarks/memory.py",
        "--cases",
        "3",
        "--seed",
        "3",
    ]
    # These runs are so small that the library code which a CPU touches is several percent of the peak.
    flags = ["--bin", BIN, "--model", headroom.model, "--threads", "1", "--tolerance", "0.2"]
    done = subprocess.run([*sweep, *flags], env=headroom.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
