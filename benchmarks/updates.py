"""Measures a training process, Headroom's or a peer's, from the metrics.jsonl that it writes."""

import json
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import harness


@dataclass(frozen=True)
class Updates:
    seconds: list[float]  # of each timed update
    items: int  # in one update
    memory: int  # peak bytes
    busy: list[int]  # samples of the GPU's utilisation, in percent


def read_updates(metrics: Path) -> list[dict[str, float]]:
    lines = metrics.read_text().split("\n")[:-1] if metrics.exists() else []  # the last may be half written
    return [record for record in map(json.loads, lines) if "loss" in record]


@contextmanager
def sample_gpu(metrics: Path, timed: range, samples: list[int]) -> Iterator[None]:
    """Adds to `samples` while the count of finished updates is in `timed`."""
    command = [*harness.gpu_query("utilization.gpu"), "--loop-ms=100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as sampler:

        def collect() -> None:
            for line in sampler.stdout or []:
                if line.strip().isdigit() and len(read_updates(metrics)) in timed:
                    samples.append(int(line))

        collector = threading.Thread(target=collect)
        collector.start()
        try:
            yield
        finally:
            sampler.terminate()
            collector.join()


def measure(command: Sequence[object], environment: Mapping[str, str], device: str, timed: range) -> Updates:
    """Runs the command with `--out` and `--steps` added. `timed` counts updates from 0."""
    busy: list[int] = []
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as folder:
        metrics = Path(folder, "run/metrics.jsonl")
        with sample_gpu(metrics, timed, busy) if device == "cuda" else nullcontext():
            harness.run([*command, "--out", metrics.parent, "--steps", timed.stop], environment)
        updates = read_updates(metrics)
    if len(updates) != timed.stop:
        raise harness.RunError(f"metrics.jsonl has {len(updates)} updates, not {timed.stop}")
    return Updates(
        seconds=[update["seconds"] for update in updates[timed.start :]],
        items=round(sum(update["items"] for update in updates[timed.start :]) / len(timed)),
        memory=int(max(update["memory"] for update in updates)),
        busy=busy,
    )
