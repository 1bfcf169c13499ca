"""The benchmark's arithmetic, on a stand-in for gpt2-finetune."""

import os
import subprocess
import sys
from pathlib import Path

TRAIN = Path(__file__).resolve().parents[2] / "benchmarks/train.py"

# Two slow warm-up updates, three timed ones, and an evaluation.
TRAINER = """
while [ "$1" != --out ]; do shift; done
mkdir "$2"
for seconds in 90 80 0.4 0.5 0.9; do
  echo '{"loss": 3, "items": 1024, "memory": 2147483648, "seconds": '$seconds'}' >> "$2/metrics.jsonl"
  sleep 0.1
done
echo '{"val_loss": 3}' >> "$2/metrics.jsonl"
"""
NVIDIA_SMI = """
case "$*" in
  *utilization*) for _ in $(seq 1000); do echo 97; sleep 0.02; done ;;
  *memory*) echo 8192 ;;
  *) echo Some Card ;;
esac
"""


def benchmark(folder, trainer, *flags):
    for name, body in {"gpt2-finetune": trainer, "nvidia-smi": NVIDIA_SMI}.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}")
        (folder / name).chmod(0o755)
    command = [sys.executable, TRAIN, "--bin", folder, "--peers=none", "--warmup=2", "--steps=3", *flags]
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    return done, [cell.strip() for cell in done.stdout.splitlines()[-1].split("|")[1:-1]]


def test_only_the_updates_after_warm_up_are_timed(tmp_path):
    done, row = benchmark(tmp_path, TRAINER, "--rounds=2")
    assert done.returncode == 0
    assert row == ["headroom", "0.5", "0.5 to 0.5", "2,048", "2.00", "1.00", "1.00"]


def test_a_gpu_is_named_and_sampled(tmp_path):
    done, row = benchmark(tmp_path, TRAINER, "--rounds=1", "--device=cuda")
    assert "Some Card" in done.stdout
    assert "3 x 1024 tokens" in done.stdout
    assert row[-1] == "97%"


def test_a_failure_is_shown_with_its_message(tmp_path):
    done, row = benchmark(tmp_path, 'echo "got $*" >&2; exit 3', "--", "--memory", "1GiB")
    assert (done.returncode, row[1]) == (1, "failed")
    assert "--memory 1GiB" in done.stderr
