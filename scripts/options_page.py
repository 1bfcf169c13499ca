#!/usr/bin/env python3
"""Prints docs/options.md, from the --help of the commands in the folder named."""

import re
import subprocess
import sys
from pathlib import Path

TRAINERS = ["gpt2-finetune", "nlu-train", "nmt-train", "vit-train"]
OPENING = """# Options

This page is generated from `--help`. Each option is also a key of the TOML file that `--config` names.
One that shows no default is off, or is chosen to suit the data; `--dry-run` prints the choice.
"""


def read_help(command: Path) -> tuple[str, list[str]]:
    """The summary with the usage, and a table row for each option."""
    text = subprocess.run([command, "--help"], capture_output=True, text=True, check=True).stdout
    head, *options = re.split(r"^(?:  -\w, | {6})(?=--)", text, flags=re.MULTILINE)
    summary, usage = head.split("Usage:")
    rows = []
    for option in options:
        flag, meaning = re.split(r"\s{2,}", option, maxsplit=1)
        meaning = re.sub(r"([|<*_])", r"\\\1", " ".join(meaning.split()))
        rows.append(f"| `{flag}` | {meaning} |")
    return f"`{usage.strip()}`\n\n{summary.strip()}", rows


def section(title: str, text: str, rows: list[str]) -> str:
    return "\n".join([f"\n## {title}\n\n{text}\n", "| Option | Meaning |", "| --- | --- |", *rows, ""])


def page(folder: Path) -> str:
    helps = {command.name: read_help(command) for command in sorted(folder.iterdir())}
    shared = [row for row in helps[TRAINERS[0]][1] if all(row in helps[name][1] for name in TRAINERS)]
    text = OPENING + section("Every trainer", "Options whose defaults differ are under each command.", shared)
    for name, (summary, rows) in helps.items():
        text += section(name, summary, [row for row in rows if name not in TRAINERS or row not in shared])
    return text


if __name__ == "__main__":
    print(page(Path(sys.argv[1])), end="")
