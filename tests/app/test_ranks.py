"""Several ranks learn what one does, and end together."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import pictures
import toy_language
from commands import BIN, DEVICE

pytestmark = pytest.mark.skipif(DEVICE != "cpu" and torch.cuda.device_count() < 3, reason="needs three GPUs")

SHORT = ["--lr", 1e-4, "--dropout", 0.1, "--warmup", 0, "--schedule", "constant", "--sample-every", 0]
SHORT += ["--patience", 0, "--threads", 1]
ENDLESS = ["--steps", 1000000, "--patience", 0, "--save-every", 2]


@pytest.fixture(params=["gpt2", "nmt", "vit", "nlu"])
def trainer(request, headroom, nmt, nlu):
    """A command whose batches no number of ranks divides."""
    if request.param == "vit":
        pictures.write_classes(headroom.folder / "pictures", dict.fromkeys(pictures.COLOURS, 12))
    return {
        "gpt2": ["gpt2-finetune", "text.txt", "--model", headroom.model, "--batch-size", 5],
        "nmt": [*toy_language.training(), "--attention-dropout", 0.1, "--average", 2, "--average-every", 8],
        "vit": ["vit-train", "pictures", "--from-scratch", "--layers", 2, "--width", 32, "--batch-size", 7],
        "nlu": ["nlu-train", "data", "--batch-size", 2],
    }[request.param]


def first_gradient(headroom, out):
    """Times a constant: the first moments after one update."""
    tensors = load_file(headroom.checkpoints(out)[-1] / "optimizer.safetensors")
    return torch.cat([tensor.flatten() for name, tensor in sorted(tensors.items()) if "moment1" in name])


def children(process):
    return [int(pid) for pid in Path(f"/proc/{process}/task/{process}/children").read_text().split()]


def alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("precision", "of_gradient", "of_loss"), [("fp32", 1e-5, 1e-4), ("bf16", 1e-2, 2e-3)]
)
def test_one_two_and_three_ranks_agree(headroom, trainer, precision, of_gradient, of_loss):
    gradients, losses = {}, {}
    for ranks in [1, 2, 3]:
        flags = [
            *trainer,
            *SHORT,
            "--precision",
            precision,
            "--ranks",
            ranks,
            "--out",
            ranks,
            "--eval-every",
            10,
        ]
        headroom.run(*flags, "--steps", 1)
        gradients[ranks] = first_gradient(headroom, str(ranks))
        headroom.run(*flags, "--steps", 20)
        losses[ranks] = [
            value for key in ["loss", "val_loss"] for value in headroom.metrics(key, str(ranks)).values()
        ]
    for ranks in [2, 3]:
        error = float((gradients[ranks] - gradients[1]).norm() / gradients[1].norm())
        apart = max(abs(a / b - 1) for a, b in zip(losses[ranks], losses[1], strict=True))
        print(f"{ranks} ranks: gradient {error:.1e}, losses {apart:.1e}")
        assert error < of_gradient
        assert losses[ranks] == pytest.approx(losses[1], rel=of_loss)


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [
        ([], 1e-4),
        (["--optimizer", "muon"], 1e-4),
        (["--lora", 2], 1e-4),
        (["--moments", "int8"], 2e-3),
        (["--precision", "fp16"], 2e-3),
    ],
)
def test_a_run_saved_on_two_ranks_resumes_on_one_and_three(headroom, flags, tolerance):
    flags = [
        *SHORT,
        "--lr",
        1e-3,
        "--batch-size",
        4,
        "--context",
        32,
        "--eval-every",
        0,
        "--precision",
        "fp32",
        *flags,
    ]
    headroom.finetune(*flags, "--steps", 15, out="unbroken")
    for ranks, steps in [(2, 4), (1, 7), (2, 10), (3, 15)]:
        headroom.finetune(*flags, "--steps", steps, "--ranks", ranks, "--save-every", 2)
    for key in ["loss", "grad_norm"]:
        expected = headroom.metrics(key, "unbroken")
        assert headroom.metrics(key) == pytest.approx(expected, rel=tolerance * (1 if key == "loss" else 10))


def test_only_rank_0_speaks_and_they_listen_on_loopback_alone(headroom):
    process = headroom.start(*headroom.training(*ENDLESS, "--ranks", 3), start_new_session=True)
    try:
        headroom.wait_for_step(process, 2)
        ranks = [process.pid, *children(process.pid)]
        sockets = {
            os.path.realpath(link).rpartition("socket:")[2]
            for rank in ranks
            for link in Path(f"/proc/{rank}/fd").iterdir()
        }
        lines = [
            line.split() for kind in Path("/proc/net").glob("tcp*") for line in kind.read_text().splitlines()
        ]
        assert {line[1].partition(":")[0] for line in lines if f"[{line[9]}]" in sockets} == {"0100007F"}
    finally:
        os.killpg(process.pid, signal.SIGINT)  # as Ctrl-C does
        messages = process.communicate()[1]
    assert (process.returncode, len(ranks)) == (130, 3)
    assert messages.count("Plan:") == 1
    assert "error" not in messages
    assert int(headroom.checkpoints()[-1].name[5:]) == max(headroom.metrics("loss"))
    assert not any(map(alive, ranks))


@pytest.mark.parametrize(
    ("rank", "number", "status", "words"),
    [
        (2, signal.SIGKILL, 1, "error: rank 2 (process"),
        (1, signal.SIGSTOP, 1, "error: rank 1 hangs"),
        (0, signal.SIGSTOP, -9, "error: rank 0 hangs"),
        (0, signal.SIGKILL, -9, ""),
        (1, signal.SIGTERM, 143, "Interrupted after step"),
    ],
)
def test_a_dead_or_hung_rank_ends_them_all(headroom, rank, number, status, words):
    process = headroom.start(*headroom.training(*ENDLESS, "--ranks", 3, "--rank-timeout", "3s"))
    try:
        headroom.wait_for_step(process, 5)
        ranks = [process.pid, *children(process.pid)]
        os.kill(ranks[rank], number)
        messages = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert process.returncode == status, messages
    assert words in messages
    wait_until(lambda: not any(map(alive, ranks)))
    steps = max(headroom.metrics("loss")) + 2
    assert "Resuming after step" in headroom.finetune("--steps", steps, "--ranks", 2).stderr


def test_a_pause_of_all_ranks_is_no_hang(headroom):
    process = headroom.start(
        *headroom.training(*ENDLESS, "--ranks", 2, "--rank-timeout", "2s"), start_new_session=True
    )
    try:
        headroom.wait_for_step(process, 2)
        os.killpg(process.pid, signal.SIGSTOP)
        time.sleep(3)
        os.killpg(process.pid, signal.SIGCONT)
        time.sleep(0.5)
    finally:
        process.terminate()
    assert "Interrupted" in process.communicate()[1]


@pytest.mark.skipif(DEVICE != "cpu", reason="each GPU has its own budget")
def test_ranks_share_the_budget_and_the_moments(headroom):
    def planned(ranks):
        flags = ["--from-scratch", "--width", 512, "--layers", 8, "--memory", "2GiB", "--dry-run"]
        lines = headroom.finetune(*flags, "--ranks", ranks).stdout.splitlines()
        return {
            words[0]: int(words[-2].replace(",", ""))
            for words in map(str.split, lines)
            if words[-1] == "MiB" and words[0] != "Plan:"
        }

    one, two = planned(1), planned(2)
    assert two["Budget"] == 1024
    assert two["Moments"] == pytest.approx(one["Moments"] / 2, rel=0.05)
    refusal = headroom.finetune("--ranks", 8, "--memory", "600MiB", status=3).stderr
    assert refusal.count("give fewer --ranks") == 1


def test_a_pipe_is_refused(headroom):
    done = headroom.finetune("--ranks", 2, text="/dev/stdin", stdin="Some words. " * 50, status=2)
    assert "is a pipe" in done.stderr


def start_agents(headroom, *flags_of_each):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--no-python",
        "--nnodes=2",
        "--nproc-per-node=1",
    ]
    torchrun += ["--rdzv-backend=c10d", f"--rdzv-endpoint=127.0.0.1:{port}", "--local-addr=127.0.0.1"]
    agents = []
    for flags, restarts in flags_of_each:
        command, *arguments = headroom.training("--device", DEVICE, *flags)
        words = [*torchrun, f"--max-restarts={restarts}", BIN / command, *map(str, arguments)]
        agents.append(
            subprocess.Popen(
                words, cwd=headroom.folder, env=headroom.environment, stderr=subprocess.PIPE, text=True
            )
        )
    return agents


def finish(agents):
    try:
        return "".join(agent.communicate(timeout=180)[1] for agent in agents)
    finally:
        for agent in agents:
            agent.terminate()


@pytest.mark.skipif(DEVICE != "cpu", reason="both agents would take the first GPU")
def test_under_two_torchrun_agents_it_loses_a_rank_and_ends_as_if_unbroken(headroom):
    flags = [*SHORT, "--steps", 150, "--batch-size", 3, "--save-every", 5, "--eval-every", 50]
    headroom.finetune(*flags, "--ranks", 2, out="unbroken")
    agents = start_agents(headroom, (flags, 3), (flags, 3))
    try:
        headroom.wait_for_step(agents[0], 12)
        workers = [worker for agent in agents for worker in children(agent.pid)]
        [follower] = [pid for pid in workers if b"\0RANK=1\0" in Path(f"/proc/{pid}/environ").read_bytes()]
        os.kill(follower, signal.SIGKILL)
    finally:
        messages = finish(agents)
    assert [agent.returncode for agent in agents] == [0, 0], messages
    assert "error: rank 1 has ended" in messages
    assert "Resuming after step" in messages
    assert headroom.metrics("loss") == headroom.metrics("loss", "unbroken")


@pytest.mark.skipif(DEVICE != "cpu", reason="both agents would take the first GPU")
def test_machines_with_different_commands_are_refused(headroom):
    messages = finish(start_agents(headroom, (["--lr", 0.1], 0), (["--lr", 0.2], 0)))
    assert "rank 1 has other settings than rank 0" in messages
    assert not (headroom.folder / "run").exists()
