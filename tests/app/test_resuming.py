"""A run folder survives kills, full disks and mistakes."""

import copy
import itertools
import os
import random
import resource
import shutil
import signal
import time

import pytest

from commands import DEVICE, STAND_INS

LONG = ["--steps", 1000000, "--patience", 0]


def outcome(headroom, out):
    tensors = [
        (headroom.checkpoints(out)[-1] / f"{name}.safetensors").read_bytes()
        for name in ["model", "optimizer"]
    ]
    return (
        tensors,
        headroom.files(f"{out}/model"),
        headroom.metrics("loss", out),
        headroom.metrics("val_loss", out),
    )


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU adds in no fixed order")
@pytest.mark.parametrize(
    ("precision", "ranks", "tries"), [("fp32", 1, 100), ("bf16", 1, 12), ("fp32", 2, 12)]
)
def test_killed_at_random_moments_it_ends_bit_identical(headroom, precision, ranks, tries):
    steps = 10 * tries
    flags = [
        "--steps",
        steps,
        "--ranks",
        ranks,
        "--batch-size",
        3,
        "--dropout",
        0.1,
        "--lr",
        1e-3,
        "--precision",
        precision,
    ]
    flags += ["--eval-every", 4, "--save-every", 3, "--patience", 0]
    headroom.finetune(*flags, out="unbroken")
    chance = random.Random(1)
    kills = 0
    for step in [*sorted(chance.sample(range(steps - 40), tries)), steps]:
        process = headroom.start(*headroom.training(*flags))
        headroom.wait_for_step(process, step)
        time.sleep(chance.uniform(0, 0.03))
        process.send_signal(signal.SIGTERM if chance.random() < 0.1 else signal.SIGKILL)
        messages = process.communicate()[1]
        assert process.returncode in [0, -9, -15, 143], messages
        kills += process.returncode != 0
    headroom.finetune(*flags)
    assert kills >= tries / 2
    assert outcome(headroom, "run") == outcome(headroom, "unbroken")


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU adds in no fixed order")
@pytest.mark.parametrize(("fault", "status"), [(0, 1), (1, 1), (2, 137)], ids=["full", "failed", "killed"])
def test_a_fault_at_each_step_of_saving_ends_bit_identical(headroom, fault, status):
    flags = ["--steps", 3, "--context", 8, "--batch-size", 1, "--val-fraction", 0.002, "--threads", 1]
    flags += ["--eval-every", 2, "--save-every", 1, "--average", 2, "--average-every", 2]
    headroom.finetune(*flags, out="unbroken")
    expected = outcome(headroom, "unbroken")
    stand_in = {"LD_PRELOAD": str(STAND_INS / "libfailing_disk.so"), "STAND_IN_FAULT": str(fault)}

    def survives(call):
        out = f"run{call}"
        spoilt = copy.copy(headroom)
        spoilt.environment = {**headroom.environment, **stand_in, "STAND_IN_CALL": str(call)}
        spoilt.environment["STAND_IN_FOLDER"] = str(headroom.folder / out)
        process = spoilt.start(*spoilt.training(*flags, out=out))
        messages = process.communicate()[1]
        assert process.returncode in [0, status], (call, messages)
        headroom.finetune(*flags, out=out)
        assert outcome(headroom, out) == expected, (call, messages)
        shutil.rmtree(headroom.folder / out)
        return "the stand-in's fault" in messages

    # CI takes every third call, another for each fault. HEADROOM_TEST_ALL=1 takes them all.
    calls = itertools.count(1) if os.environ.get("HEADROOM_TEST_ALL") else itertools.count(1 + fault, 3)
    last = max(itertools.takewhile(survives, calls))
    print(f"{last} calls")
    assert last > 100


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_a_second_process_is_refused(headroom, number):
    process = headroom.start(*headroom.training(*LONG))
    try:
        headroom.wait_for_step(process, 2)
        assert "another process" in headroom.finetune(*LONG, status=2).stderr
    finally:
        process.send_signal(number)
        process.communicate()
    assert process.returncode == 128 + number
    last = max(headroom.metrics("loss"))
    assert int(headroom.checkpoints()[-1].name[5:]) == last
    assert headroom.run("gpt2-generate", "run", "--prompt", "a", "--length", 1).stdout.startswith("a")


def test_it_saves_by_time(headroom):
    headroom.finetune("--max-time", "3s", "--save-interval", "1s", "--eval-every", 0)
    assert len(headroom.checkpoints()) == 2


def test_a_finished_run_is_left_alone_or_extended(headroom):
    headroom.finetune("--steps", 4, "--lr", 0.002)
    before = headroom.files()
    assert "finished" in headroom.finetune("--steps", 4, "--lr", 0.002).stderr
    assert headroom.files() == before
    done = headroom.finetune("--steps", 10, "--clip", 2)
    assert "steps 4 -> 10, clip 1 -> 2" in done.stderr
    assert headroom.metrics("lr")[5] == 0.002
    assert list(headroom.metrics("loss")) == list(range(1, 11))


def test_other_data_or_another_model_is_refused(headroom):
    headroom.finetune("--steps", 2)
    before = headroom.files()
    (headroom.folder / "other.txt").write_text("Other words entirely.")
    other_model = shutil.copytree(headroom.model, headroom.folder / "other")
    assert "--model run --out run-2" in headroom.finetune(text="other.txt", status=2).stderr
    assert "cannot change (model" in headroom.finetune("--model", other_model, status=2).stderr
    assert "seed 1 -> 2" in headroom.finetune("--seed", 2, status=2).stderr
    assert "is not a run" in headroom.finetune(out="other", status=2).stderr
    assert headroom.files() == before
    headroom.finetune("--model", "run", "--steps", 1, text="other.txt", out="run-2")


def test_a_run_without_its_checkpoints_is_not_overwritten(headroom):
    headroom.finetune("--steps", 2)
    shutil.rmtree(headroom.folder / "run/checkpoints")
    before = headroom.files()
    assert "no whole checkpoint" in headroom.finetune("--steps", 3, status=2).stderr
    assert headroom.files() == before


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.safetensors", "state.json"])
def test_a_torn_checkpoint_gives_way_to_the_one_before(headroom, name):
    headroom.finetune("--steps", 6, "--save-every", 3)
    expected = headroom.metrics("loss")
    path = headroom.checkpoints()[-1] / name
    path.write_bytes(path.read_bytes()[:-64] + bytes(64))
    done = headroom.finetune("--steps", 6)
    assert "damaged checkpoint" in done.stderr
    assert "Resuming after step 3" in done.stderr
    assert headroom.metrics("loss") == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("limit", [100_000, 700_000])  # within the weights; within the moments
def test_a_failed_write_loses_nothing_earlier(headroom, limit):
    headroom.finetune("--steps", 3)
    before = headroom.files("run/checkpoints"), headroom.files("run/model")

    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert "cannot write" in headroom.finetune("--steps", 6, status=1, preexec_fn=restrict).stderr
    assert (headroom.files("run/checkpoints"), headroom.files("run/model")) == before
    assert "Resuming after step 3" in headroom.finetune("--steps", 6).stderr


def test_a_finished_run_keeps_the_record_of_its_settings(headroom):
    headroom.finetune("--steps", 3)
    before = (headroom.folder / "run/run.toml").read_text()
    assert "is finished" in headroom.finetune("--steps", 2, "--lr", 0.5).stderr
    assert (headroom.folder / "run/run.toml").read_text() == before
