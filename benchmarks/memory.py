"""Trains under --memory, from start to export, and compares the process's peak with budget and plan."""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import gpt2_workload
import harness
import nmt_workload
from photos import write_photos
from updates import read_updates

MIB = 2**20
# A child's peak starts from its parent's, so the parent must be small. It prints the peak in KiB.
LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
print(usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""
GIBIBYTES: dict[str, dict[str, list[float]]] = {
    "cpu": {"gpt2": [2.4, 1.6], "gpt2-lora": [1.0], "nmt": [2.4, 1.6], "vit": [1.8]},
    "cuda": {"gpt2": [6.2, 3.5], "nmt": [5, 3]},
}

Command = list[object]


@dataclass(frozen=True)
class Outcome:
    status: int
    text: str
    seconds: float
    peak: int  # MiB
    update_seconds: list[float]

    def find(self, pattern: str) -> str:
        found = re.search(pattern, self.text)
        if not found:
            sys.exit(f"a run with exit status {self.status} did not say {pattern!r}:\n{self.text}")
        return found[1]

    @property
    def predicted(self) -> int:
        return int(self.find(r"Peak +([\d,]+) MiB").replace(",", ""))


def run(options: argparse.Namespace, command: Command, folder: Path) -> Outcome:
    """On a GPU the peak is the card's use, sampled, less what was in use before."""
    out = folder / "run"
    words = [options.bin / str(command[0]), *command[1:], "--out", out, *harness.headroom_flags(options)]
    on_gpu = options.device == "cuda"
    before = int(harness.gpu_fact("memory.used")) if on_gpu else 0
    samples = []
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        launch = [sys.executable, "-I", "-S", "-c", LAUNCHER, *map(str, words)]
        with subprocess.Popen(launch, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process:
            while on_gpu and process.poll() is None:
                samples.append(int(harness.gpu_fact("memory.used")) - before)
        log.seek(0)
        text = log.read()
    seconds = time.perf_counter() - start
    updates = [update["seconds"] for update in read_updates(out / "metrics.jsonl")]
    shutil.rmtree(out, ignore_errors=True)
    peak = max(samples, default=0) if on_gpu else -(-int(text.split()[-1]) // 1024)
    return Outcome(process.returncode, text, seconds, peak, updates)


def table_commands(options: argparse.Namespace, folder: Path) -> dict[str, Command]:
    on_gpu = options.device == "cuda"
    sizes = {"batch_size": 32 if on_gpu else 2, "context": 1024, "from_scratch": on_gpu}
    text = gpt2_workload.prepare(argparse.Namespace(text=None, model=options.model, **sizes), folder)
    gpt2 = ["gpt2-finetune", *text, "--val-fraction", 0.005]
    pairs = nmt_workload.prepare(
        argparse.Namespace(text=None, model="transformer", batch_size=25_000), folder
    )
    if not on_gpu:
        write_photos(folder / "photos", count=100, size=(500, 375))
    return {
        "gpt2": gpt2,
        "gpt2-lora": [*gpt2, "--lora", 8],
        "nmt": ["nmt-train", *pairs, "--valid-pairs", 32],
        "vit": ["vit-train", folder / "photos", "--batch-size", 64, "--sample-every", 100],
    }


def table(options: argparse.Namespace, folder: Path) -> int:
    commands = table_commands(options, folder)
    rows: dict[str, Sequence[str]] = {}
    for name, budgets in GIBIBYTES[options.device].items():
        if options.only and name not in options.only:
            continue
        command = [*commands[name], "--steps", options.steps or (20 if options.device == "cuda" else 3)]
        free = None
        for budget in [None, *budgets]:
            limited = [*command, *(["--memory", f"{budget}GiB"] if budget else [])]
            plan = run(options, [*limited, "--dry-run"], folder)
            done = run(options, limited, folder)
            label = f"{name} in {budget} GiB" if budget else name
            if done.status != 0 or (budget and done.peak > budget * 1024):
                print(
                    f"{label}: exit status {done.status}, peak {done.peak} MiB\n{done.text}", file=sys.stderr
                )
                rows[label] = []
                continue
            seconds = median(done.update_seconds[1:] or done.update_seconds)
            free = free if budget else seconds
            rows[label] = [
                f"{done.peak:,}",
                f"{plan.predicted:,}",
                f"{seconds:.3g}",
                plan.find(r"roughly (\S+) s"),
                harness.ratio(seconds, free),
                done.find(r"Plan: .*; (.*), in about") + "; stepped down" * ("ran out" in done.text),
            ]
    columns = ["peak MiB", "predicted", "s/update", "expected", "time ratio", "plan"]
    return harness.report(harness.describe_machine(options), columns, rows)


def random_commands(options: argparse.Namespace, folder: Path) -> Iterator[Command]:
    choose = random.Random(options.seed).choice
    (folder / "text.txt").write_text(gpt2_workload.generate_text(2000))
    write_photos(folder / "photos", count=30, size=(200, 150))
    words, *sides = nmt_workload.generate_pairs(nmt_workload.Recipe(8000, None, ""), 3000)
    (folder / "vocab").write_text("\n".join(["<blank>", "<s>", "</s>", *words]))
    pairs: Command = ["--src-vocab", folder / "vocab", "--tgt-vocab", folder / "vocab", "--valid-pairs", 20]
    for name, lines in zip(["src", "tgt"], sides, strict=True):
        (folder / name).write_text("".join(" ".join(line) + "\n" for line in lines))
        pairs += [f"--{name}", folder / name]
    while True:
        text = [folder / "text.txt", "--model", options.model, "--context", choose([64, 256, 1024])]
        images = [folder / "photos", "--image-size", choose([32, 64, 128]), "--patch", choose([8, 16])]
        for command in (
            ["gpt2-finetune", *text, "--batch-size", choose([1, 3]), "--from-scratch"],
            ["nmt-train", *pairs, "--batch-size", choose([500, 3000])],
            ["vit-train", *images, "--batch-size", choose([8, 24]), "--from-scratch"],
        ):
            sizes = ["--layers", choose([2, 4, 8]), "--width", choose([128, 256, 512]), "--steps", 3]
            yield [*command, *sizes, "--precision", choose(["fp32", "auto"]), "--sample-every", 3]


def sweep(options: argparse.Namespace, folder: Path) -> int:
    chance = random.Random(options.seed)
    rows: dict[str, Sequence[str]] = {}
    for number, command in zip(range(1, options.cases + 1), random_commands(options, folder), strict=False):
        most = run(options, [*command, "--dry-run"], folder).predicted
        least = int(run(options, [*command, "--memory", "1MiB"], folder).find(r"needs (\d+) MiB"))
        budget = round(least + chance.uniform(-0.15, 1.15) * max(most - least, 40))
        limited = [*command, "--memory", f"{budget}MiB"]
        plan, done = run(options, [*limited, "--dry-run"], folder), run(options, limited, folder)
        if done.status == 3:
            right = budget < least and done.seconds < 10 and not done.update_seconds
            cells = ["", "", f"refused in {done.seconds:.1f} s"]
        else:
            error = plan.predicted / done.peak - 1
            right = done.status == 0 and abs(error) <= options.tolerance and "ran out" not in done.text
            cells = [str(plan.predicted), f"{error:+.1%}", done.find(r"Plan: .*; (.*), in about")]
        row = rows[f"{number}: {command[0]}"] = [str(budget), str(done.peak), *cells]
        if not right or done.peak > budget:
            print(*limited, row, plan.text, done.text, sep="\n", file=sys.stderr)
            row.clear()
    columns = ["budget MiB", "peak", "predicted", "error", "plan"]
    return harness.report(harness.describe_machine(options), columns, rows)


def main() -> int:
    parser = harness.common_options(__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=GIBIBYTES["cpu"], help="a model of the table; may be repeated")
    add("--steps", type=harness.positive, help="updates a run of the table (default: 3, or 20 on a GPU)")
    add("--cases", type=harness.positive, help="instead of the table, this many random models and budgets")
    add("--seed", type=int, default=1, help="of those")
    add("--tolerance", type=float, default=0.1, help="of their predicted peaks (default: 0.1)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as folder:
        return (sweep if options.cases else table)(options, Path(folder))


if __name__ == "__main__":
    sys.exit(main())
