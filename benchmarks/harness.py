"""What the benchmarks share: options, the machine, alternating rounds and the table. It imports no torch."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

FOLDER = Path(__file__).resolve().parent
# glibc then keeps freed memory, so PyTorch does not fault in fresh pages at every update.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "100000000000"}
AVX2_ONLY = {
    "HEADROOM_CPU": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
}


class CapAtAvx2(argparse.Action):
    def __call__(self, *_arguments: object, **_keywords: object) -> None:
        os.environ.update(AVX2_ONLY)


def capped() -> bool:
    return AVX2_ONLY.items() <= os.environ.items()


class RunError(Exception):
    """A contender gave no measurement."""


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def common_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    add = parser.add_argument
    add("--bin", type=Path, default=FOLDER.parent / "build/bin", help="the folder of Headroom's commands")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--model", default="gpt2", help="a name or a folder (default: gpt2)")
    add("--rounds", type=positive, default=3, help="processes for each contender (default: 3)")
    add("--threads", type=positive, help="for every contender (default: each one's own choice)")
    add("--precision", help="Headroom's (default: its own choice)")
    add("--avx2", action=CapAtAvx2, nargs=0, help="hide wider instructions from every contender")
    add("headroom_flags", nargs="*", metavar="-- FLAG", help="more flags for Headroom")
    return parser


def headroom_flags(options: argparse.Namespace) -> list[str]:
    flags = ["--device", options.device]
    if options.threads:
        flags += ["--threads", str(options.threads)]
    if options.precision:
        flags += ["--precision", options.precision]
    return [*flags, *options.headroom_flags]


def first_gpu() -> str:
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]


def gpu_query(field: str) -> list[str]:
    return ["nvidia-smi", f"--id={first_gpu()}", f"--query-gpu={field}", "--format=csv,noheader,nounits"]


def gpu_fact(field: str) -> str:
    try:
        return subprocess.check_output(gpu_query(field), text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        sys.exit("nvidia-smi shows no GPU; use --device cpu")


def describe_machine(options: argparse.Namespace) -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{name[1] if name else platform.machine()}, {len(os.sched_getaffinity(0))} logical cores"
    if capped():
        cpu += ", capped at AVX2"
    if options.threads:
        cpu += f", --threads {options.threads}"
    return f"{gpu_fact('name')}; {cpu}" if options.device == "cuda" else cpu


def fastest_precision(device: str) -> str:
    """The 16-bit type that the hardware multiplies natively, or else fp32."""
    if device == "cuda":
        capability = float(gpu_fact("compute_cap"))
        return "bf16" if capability >= 8 else "fp16" if capability >= 7 else "fp32"
    has_bf16 = re.search(r"\b(avx512_|amx_)?bf16\b", Path("/proc/cpuinfo").read_text())
    return "bf16" if has_bf16 and not capped() else "fp32"


def run(command: Sequence[object], environment: Mapping[str, str]) -> tuple[float, str]:
    """Runs a process, by default on one GPU at most. Returns its wall time and its standard output."""
    words = [str(word) for word in command]
    variables = {**os.environ, "CUDA_VISIBLE_DEVICES": first_gpu(), **environment}
    variables.pop(
        "PYTHONDONTWRITEBYTECODE", None
    )  # it could make a peer recompile its imports at every start
    start = time.perf_counter()
    try:
        done = subprocess.run(
            words, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise RunError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise RunError(f"exit status {done.returncode}\n{done.stderr[-2000:]}")
    return time.perf_counter() - start, done.stdout


def alternate(contenders: Mapping[str, Callable[[], Result]], rounds: int) -> dict[str, list[Result]]:
    """Runs each contender once a round, so that drift slows all alike. One that fails is left empty."""
    results: dict[str, list[Result]] = {name: [] for name in contenders}
    running = list(contenders)
    for number in range(1, rounds + 1):
        for name in running.copy():
            print(f"round {number} of {rounds}: {name}", file=sys.stderr, flush=True)
            try:
                results[name].append(contenders[name]())
            except RunError as error:
                print(f"{name} failed: {error}", file=sys.stderr, flush=True)
                results[name].clear()
                running.remove(name)
        running.reverse()
    return results


def report(title: str, columns: Sequence[str], rows: Mapping[str, Sequence[str]]) -> int:
    """Prints a Markdown table. An empty row is a failure, and makes the exit status returned 1."""
    failure = ["failed", *[""] * (len(columns) - 1)]
    lines = [["", *columns], *([name, *(cells or failure)] for name, cells in rows.items())]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(title, end="\n\n")
    for line in lines:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)), "|")
    return 0 if all(rows.values()) else 1


def ratio(value: float, base: float | None) -> str:
    return f"{value / base:.2f}" if base else "-"
