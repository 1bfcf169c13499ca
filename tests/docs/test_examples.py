"""Runs each page's commands and Python as written, with small data and models under the names used."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import assistant
import pictures
import toy_language
from commands import BIN, DEVICE

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored_runs/format_1"
COMMANDS = sorted(command.name for command in BIN.iterdir())
# A line that starts one of the commands. torchrun has tests of its own, and the stress test asks first.
RUNS = re.compile(rf"(?:^|\| )(?:{'|'.join(COMMANDS)})\b(?!.*(--stress|/shared/))")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def lines(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if RUNS.search(line)]


PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))] if lines(page)]


def write_data(folder):
    toy_language.write_corpus(folder)
    source, target = ((folder / name).read_text() for name in ["train.aa", "train.bb"])
    texts = ["shakespeare.txt", "book.txt", "notes.txt", "notes/a.txt", "logs/a/b.txt"]
    settings = """{train_features_file: src-train.txt, train_labels_file: tgt-train.txt,
        source_vocabulary: src-vocab.txt, target_vocabulary: tgt-vocab.txt,
        eval_features_file: test.en, eval_labels_file: test.de}"""
    files = {
        **dict.fromkeys([*texts, "train.en", "law.en", "src-train.txt"], source),
        **dict.fromkeys(["train.de", "law.de", "tgt-train.txt"], target),
        **dict.fromkeys(["test.en", "src-test.txt"], source.splitlines()[0]),
        **dict.fromkeys(["data/nlu.yml", "test.yml"], assistant.training_file()),
        "test.de": target.splitlines()[0],
        "posts.csv": "id,body\n1,Fog at noon\n",
        "data.yml": f"model_dir: run\ndata: {settings}\ntrain: {{batch_size: 64, effective_batch_size: 64}}\n"
        "params: {maximum_decoding_length: 4}\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for name in ["pets", "digits"]:
        pictures.write_classes(folder / name, {"red": 6, "blue": 6})
    pictures.scene().save(folder / "photo.jpg")


@pytest.fixture
def environment(tmp_path, cache, tiny_model):
    hub, shims = tmp_path / ".hub", tmp_path / ".bin"
    for name, model in [
        ("openai-community--gpt2", tiny_model),
        ("google--vit-base-patch16-224", STORED / "vit/run/model"),
    ]:
        shutil.copytree(model, hub / f"models--{name}/snapshots/0")
        (hub / f"models--{name}/refs").mkdir()
        (hub / f"models--{name}/refs/main").write_text("0")
    shims.mkdir()
    for command in COMMANDS:
        flags = "" if command in ["gpt2-tokenize", "nmt-vocab", "headroom-doctor"] else f"--device {DEVICE}"
        if command.endswith(("-train", "-finetune")):
            flags += " --steps 2"
        (shims / command).write_text(f'#!/bin/sh\nexec "{BIN / command}" "$@" {flags}\n')
        (shims / command).chmod(0o755)
    path = f"{shims}:{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "HF_HUB_CACHE": hub, "HF_HUB_OFFLINE": "1", "HEADROOM_CACHE": cache}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, environment):
    write_data(tmp_path)
    steps = [["bash", "-o", "pipefail", "-c", line] for line in lines(page)]
    steps += [[sys.executable, "-c", code] for code in blocks(page, "python")]
    for step in steps:
        done = subprocess.run(step, cwd=tmp_path, env=environment, input="", capture_output=True, text=True)
        assert done.returncode == 0, f"{step[-1]}\n{done.stderr}"
