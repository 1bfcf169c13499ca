"""What runs inside a peer's process, whatever the model: PyTorch's settings and the training loop."""

import argparse
import json
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from peers import Peer

TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def peer_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parses the command line, and sets PyTorch up as the peer asks."""
    parser.add_argument("--peer", type=Peer, required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--threads", type=int, default=0)
    options = parser.parse_args()
    torch.manual_seed(0)
    if options.threads:
        torch.set_num_threads(options.threads)
    if options.peer.tuned and options.device == "cuda":
        torch.set_float32_matmul_precision("high")  # TF32
    return options


def time_updates(update: Callable[[], Any], steps: int, device: str) -> Iterator[tuple[float, Any]]:
    """Yields each update's seconds and result. A GPU has its next update queued before the host waits."""
    if device == "cpu":
        for _ in range(steps):
            start = time.perf_counter()
            result = update()
            yield time.perf_counter() - start, result
        return
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(steps + 1)]
    marks[0].record()
    results = []
    for step in range(steps + 1):
        if step < steps:
            results.append(update())
            marks[step + 1].record()
        if step > 0:
            marks[step].synchronize()
            yield marks[step - 1].elapsed_time(marks[step]) / 1000, results[step - 1]


def peak_memory(device: str) -> int:
    if device == "cuda":
        return int(torch.cuda.max_memory_allocated())
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def train(model: Any, batches: Iterator[tuple[dict[str, Any], int]], options: argparse.Namespace) -> None:
    """Trains on (the model's arguments, count of items), and writes metrics.jsonl as Headroom does."""
    peer, device = options.peer, options.device
    model.to(device).train()
    parameters = list(model.parameters())
    optimizer = torch.optim.AdamW(parameters, lr=1e-4, fused=peer.tuned or None)
    scaler = torch.amp.GradScaler(device, enabled=peer.precision == "fp16")

    def loss_of(batch: dict[str, Any]) -> Any:
        with torch.autocast(device, TYPES[peer.precision], enabled=peer.precision != "fp32"):
            return model(**batch).loss

    forward = torch.compile(loss_of, mode=peer.compile_mode) if peer.compile_mode else loss_of

    def update() -> tuple[Any, int]:
        batch, items = next(batches)
        loss = forward(batch)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=peer.tuned or None)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        return loss.detach().to("cpu", non_blocking=True), items

    Path(options.out).mkdir(parents=True, exist_ok=True)
    with Path(options.out, "metrics.jsonl").open("w") as metrics:
        for step, (seconds, (loss, items)) in enumerate(time_updates(update, options.steps, device), 1):
            record = {"step": step, "loss": loss.item(), "items": items, "seconds": seconds}
            print(json.dumps(record | {"memory": peak_memory(device)}), file=metrics, flush=True)
