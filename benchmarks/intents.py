"""Trains nlu-train and Rasa on the same file, and times and scores each on a test file, a line at a time."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import harness
from intent_scores import Example, read_examples, score

RASA_ENVIRONMENT = {"RASA_TELEMETRY_ENABLED": "false"}
# Rasa's default pipeline, less the components that a test of intents and entities does not need.
RASA_CONFIG = """
recipe: default.v1
assistant_id: benchmark
language: en
pipeline:
- name: WhitespaceTokenizer
- name: RegexFeaturizer
- name: LexicalSyntacticFeaturizer
- name: CountVectorsFeaturizer
- {name: CountVectorsFeaturizer, analyzer: char_wb, min_ngram: 1, max_ngram: 4}
- {name: DIETClassifier, epochs: EPOCHS, constrain_similarities: true, random_seed: 1}
- name: EntitySynonymMapper
"""


@dataclass(frozen=True)
class Result:
    training: float  # seconds, of the whole command
    parses: list[float]  # seconds from writing each line to reading its answer
    scores: tuple[float, float, float]


def ask(
    command: Sequence[object], environment: Mapping[str, str], tests: list[Example], training: float
) -> Result:
    answers, seconds = [], []
    pipe, variables = subprocess.PIPE, {**os.environ, **environment}
    with subprocess.Popen(
        list(map(str, command)), stdin=pipe, stdout=pipe, env=variables, encoding="utf-8"
    ) as process:
        for test in [tests[0], *tests]:  # the first waits for the model to load
            start = time.perf_counter()
            print(test.text, file=process.stdin, flush=True)
            line = process.stdout.readline() if process.stdout else ""
            seconds.append(time.perf_counter() - start)
            if not line:
                raise harness.RunError("the parser stopped")
            answers.append(json.loads(line))
    return Result(training, seconds[1:], score(tests, answers[1:]))


def run_headroom(options: argparse.Namespace, tests: list[Example], flags: list[str]) -> Result:
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as folder:
        command = [options.bin / "nlu-train", options.train, "--out", folder, "--rasa-config", "none", *flags]
        seconds, _ = harness.run([*command, *harness.headroom_flags(options)], {})
        return ask([options.bin / "nlu-parse", folder, "--device", options.device], {}, tests, seconds)


def run_rasa(options: argparse.Namespace, tests: list[Example], epochs: int) -> Result:
    with tempfile.TemporaryDirectory(prefix="headroom-benchmark-") as folder:
        # With its cache, Rasa would not train a second time.
        environment = {**RASA_ENVIRONMENT, "RASA_CACHE_DIRECTORY": f"{folder}/cache"}
        config = Path(folder, "config.yml")
        config.write_text(RASA_CONFIG.replace("EPOCHS", str(epochs)))
        command = [options.rasa, "-m", "rasa", "train", "nlu", "--nlu", options.train, "--config", config]
        seconds, _ = harness.run([*command, "--out", folder, "--fixed-model-name", "model"], environment)
        parser = [options.rasa, harness.FOLDER / "rasa_parse_peer.py", f"{folder}/model.tar.gz"]
        return ask(parser, environment, tests, seconds)


def main() -> int:
    parser = harness.common_options(__doc__)
    add = parser.add_argument
    add("--train", type=Path, required=True, help="a file of Rasa's YAML")
    add("--test", type=Path, required=True, help="another, whose entities are marked as [text](type)")
    add("--epochs", nargs="+", default=["default"], help="lengths of Headroom's training (default: default)")
    add("--rasa", type=Path, help="a Python that has Rasa 3 (default: Rasa is not run)")
    add("--rasa-epochs", type=harness.positive, nargs="+", default=[100], help="default: 100, as Rasa's")
    options = parser.parse_args()
    tests = read_examples(options.test)
    if not tests:
        parser.error(f"{options.test} has no examples")

    contenders = {
        f"headroom, {n} epochs": partial(
            run_headroom, options, tests, [] if n == "default" else ["--epochs", n]
        )
        for n in options.epochs
    }
    for epochs in options.rasa_epochs if options.rasa else []:
        contenders[f"rasa, {epochs} epochs"] = partial(run_rasa, options, tests, epochs)

    rows: dict[str, list[str]] = {name: [] for name in contenders}
    for name, runs in harness.alternate(contenders, options.rounds).items():
        if runs:
            parses = sorted(1000 * seconds for run in runs for seconds in run.parses)
            rows[name] = [
                f"{median(run.training for run in runs):.1f}",
                *(f"{median(run.scores[i] for run in runs):.2%}" for i in range(3)),
                f"{median(parses):.2f}",
                f"{parses[len(parses) * 99 // 100]:.2f}",
            ]
    title = f"{options.train}, tested on {len(tests):,} examples\n{harness.describe_machine(options)}"
    columns = ["training s", "intent accuracy", "token F1", "span F1", "parse ms", "99th percentile"]
    return harness.report(title, columns, rows)


if __name__ == "__main__":
    sys.exit(main())
