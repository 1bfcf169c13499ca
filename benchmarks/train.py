"""Times training updates of Headroom and of its PyTorch peers, in alternating processes."""

import argparse
import importlib
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import mean, median
from types import ModuleType

import harness
from peers import Peer, default_peers
from updates import Updates, measure


def parse_options() -> tuple[argparse.Namespace, ModuleType]:
    """Also returns the task's module, TASK_workload.py, which adds options and may set other defaults."""
    tasks = sorted(path.stem.removesuffix("_workload") for path in harness.FOLDER.glob("*_workload.py"))
    chooser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser = harness.common_options(__doc__)
    for each in (chooser, parser):
        each.add_argument("--task", choices=tasks, default="gpt2")
    workload = importlib.import_module(f"{chooser.parse_known_args()[0].task}_workload")
    add = parser.add_argument
    add("--steps", type=harness.positive, help="timed updates a round (default: 5, or 60 on a GPU)")
    add("--warmup", type=harness.positive, help="updates before those (default: 2, or 10 on a GPU)")
    add(
        "--batch-size",
        type=harness.positive,
        help=f"default: {workload.BATCH_SIZES}, or less on a small card",
    )
    add("--from-scratch", action="store_true", help="random weights, with the sizes of --model")
    add("--peers", type=Peer.parse_list, help=f"comma-separated: {Peer.NAMES}; or none")
    workload.add_options(parser)
    options = parser.parse_args()
    on_gpu = options.device == "cuda"
    options.steps = options.steps or (60 if on_gpu else 5)
    options.warmup = options.warmup or (10 if on_gpu else 2)
    if not options.batch_size:
        # A peer's batch must fit whole. The sizes are for 80 GB.
        share = min(1, int(harness.gpu_fact("memory.total")) / 80_000) if on_gpu else 1
        options.batch_size = max(1, int(share * workload.BATCH_SIZES[options.device]))
    if options.peers is None:
        options.peers = default_peers(harness.fastest_precision(options.device))
    return options, workload


def median_seconds(rounds: list[Updates]) -> float:
    return median(seconds for updates in rounds for seconds in updates.seconds)


def peak_memory(rounds: list[Updates]) -> int:
    return max(updates.memory for updates in rounds)


def row(rounds: list[Updates], ours: list[Updates], device: str) -> list[str]:
    if not rounds:
        return []
    seconds = median_seconds(rounds)
    by_round = [median(updates.seconds) for updates in rounds]
    cells = [
        f"{seconds:.4g}",
        f"{min(by_round):.4g} to {max(by_round):.4g}",
        f"{rounds[0].items / seconds:,.0f}",
        f"{peak_memory(rounds) / 2**30:.2f}",
        harness.ratio(seconds, median_seconds(ours) if ours else None),
        harness.ratio(peak_memory(rounds), peak_memory(ours) if ours else None),
    ]
    if device == "cuda":
        busy = [sample for updates in rounds for sample in updates.busy]
        cells.append(f"{mean(busy):.0f}%" if busy else "-")
    return cells


def main() -> int:
    options, workload = parse_options()
    title = (
        f"{workload.describe(options)}; {options.rounds} x {options.steps} timed updates\n"
        f"{harness.describe_machine(options)}\nHeadroom's flags: {' '.join(harness.headroom_flags(options))}"
    )
    timed = range(options.warmup, options.warmup + options.steps)
    time_updates = partial(measure, device=options.device, timed=timed)
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as folder:
        arguments = workload.prepare(options, Path(folder))
        ours = [options.bin / workload.COMMAND, *arguments, *workload.ONLY_TRAIN]
        contenders = {"headroom": partial(time_updates, [*ours, *harness.headroom_flags(options)], {})}
        for peer in options.peers:
            command = [sys.executable, workload.PEER, *arguments, *peer.flags(options)]
            contenders[peer.name] = partial(time_updates, command, peer.environment)
        results = harness.alternate(contenders, options.rounds)

    columns = ["s/update", "rounds", f"{workload.ITEMS}/s", "peak GiB", "time ratio", "memory ratio"]
    if options.device == "cuda":
        columns.append("GPU busy")
    rows = {name: row(rounds, results["headroom"], options.device) for name, rounds in results.items()}
    return harness.report(title, columns, rows)


if __name__ == "__main__":
    sys.exit(main())
