"""Times beam search by nmt-translate and by CTranslate2 on the same model, in alternating processes."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import harness
from nmt_workload import read_lines


@dataclass(frozen=True)
class Timing:
    seconds: float  # of the whole command
    work: float  # the same, less the time for an empty line
    lines: list[str]


def time_command(command: Sequence[object], text: Path, empty: Path) -> Timing:
    # The long run goes first, so that a cold file cache cannot shorten the difference.
    seconds, output = harness.run([*command, "--input", text], {})
    start_up, _ = harness.run([*command, "--input", empty], {})
    if seconds <= start_up:
        raise harness.RunError("too short to time; give a longer text")
    return Timing(seconds, seconds - start_up, output.split("\n")[:-1])


def commands(options: argparse.Namespace) -> dict[str, list[object]]:
    # The two tools' length penalties have different formulas, so neither is used.
    search = [
        "--beam",
        options.beam,
        "--min-length",
        options.length or 1,
        "--max-length",
        options.length or 100,
    ]
    ours = [options.bin / "nmt-translate", options.model, *search, "--length-penalty", 0]
    result = {"headroom": [*ours, *harness.headroom_flags(options)]}
    peer = [sys.executable, harness.FOLDER / "nmt_translate_peer.py", Path(options.model, "model"), *search]
    cores = options.threads or len(os.sched_getaffinity(0))
    for workers in dict.fromkeys([1, cores] if options.device == "cpu" else [1]):
        for size in options.peer_batches:
            layout = ["--workers", workers, "--threads", cores // workers, "--batch-size", size]
            name = f"ctranslate2 {workers} x {cores // workers} threads, batch {size}"
            result[name] = [*peer, "--device", options.device, *layout]
    return result


def main() -> int:
    parser = harness.common_options(__doc__)
    parser.set_defaults(model="", precision="fp32")
    add = parser.add_argument
    add("--text", type=Path, required=True, help="the lines to translate with --model, a run of nmt-train")
    add("--beam", type=harness.positive, default=4, help="default: 4")
    add("--length", type=harness.positive, help="force every translation to this many tokens")
    add("--peer-batches", type=harness.positive, nargs="+", default=[32, 128], help="default: 32 128")
    options = parser.parse_args()
    if not Path(options.model, "model/model.bin").exists():
        parser.error("--model must be the folder of a finished nmt-train run")
    count = len(read_lines(options.text))
    title = f"{options.model}, {count:,} lines, beam {options.beam}\n{harness.describe_machine(options)}"

    with tempfile.NamedTemporaryFile("w") as empty:
        print(file=empty, flush=True)
        timer = partial(time_command, text=options.text, empty=Path(empty.name))
        contenders = {name: partial(timer, command) for name, command in commands(options).items()}
        results = harness.alternate(contenders, options.rounds)

    ours = results["headroom"]
    rows: dict[str, list[str]] = {name: [] for name in results}
    for name, runs in results.items():
        if runs and ours:
            work = median(run.work for run in runs)
            same = sum(map(str.__eq__, runs[0].lines, ours[0].lines))
            rows[name] = [
                f"{count / work:.1f}",
                f"{median(run.seconds for run in runs):.2f}",
                harness.ratio(work, median(run.work for run in ours)),
                f"{same / count:.1%}",
            ]
    return harness.report(title, ["lines/s", "command s", "line time ratio", "same lines"], rows)


if __name__ == "__main__":
    sys.exit(main())
