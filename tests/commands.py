"""Runs the commands as a user would, in a folder of the test's own."""

import json
import os
import subprocess
import time
from pathlib import Path

BIN = Path(os.environ.get("HEADROOM_BIN", Path(__file__).parents[1] / "build/bin")).resolve()
STAND_INS = BIN.parent / "tests/stand_ins"
DEVICE = os.environ.get("HEADROOM_TEST_DEVICE", "cpu")


class Headroom:
    def __init__(self, folder, cache, model):
        self.folder = folder
        self.model = model
        self.environment = {**os.environ, "HEADROOM_CACHE": str(cache)}

    def start(self, command, *arguments, **options):
        words = [BIN / command, "--device", DEVICE, *map(str, arguments)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(
            words, cwd=self.folder, env=self.environment, encoding="utf-8", **pipes, **options
        )

    def run(self, command, *arguments, status=0, stdin="", **options):
        process = self.start(command, *arguments, **options)
        output, messages = process.communicate(stdin, timeout=600)
        assert process.returncode == status, messages
        return subprocess.CompletedProcess(process.args, status, output, messages)

    def training(self, *arguments, text="text.txt", out="run"):
        return ["gpt2-finetune", text, "--model", self.model, "--out", out, "--sample-every", 0, *arguments]

    def finetune(self, *arguments, text="text.txt", out="run", **options):
        return self.run(*self.training(*arguments, text=text, out=out), **options)

    def generate(self, *arguments, **options):
        return self.run("gpt2-generate", self.model, "--precision", "fp32", *arguments, **options).stdout

    def metrics(self, key, out="run"):
        """The values of a key, by step."""
        lines = (self.folder / out / "metrics.jsonl").read_text().splitlines()
        pairs = [(line["step"], line[key]) for line in map(json.loads, lines) if key in line]
        assert len(dict(pairs)) == len(pairs), "a step was recorded twice"
        return dict(pairs)

    def wait_for_step(self, process, step, out="run"):
        path = self.folder / out / "metrics.jsonl"
        while not (path.exists() and f'"step":{step},' in path.read_text()) and process.poll() is None:
            time.sleep(0.002)

    def checkpoints(self, out="run"):
        return sorted((self.folder / out / "checkpoints").glob("step-*"))

    def files(self, out="run"):
        folder = self.folder / out
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
