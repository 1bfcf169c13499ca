"""What `cmake --install` and a wheel put in place works away from the build."""

import json
import os
import random
import runpy
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest

from commands import BIN

ROOT = Path(__file__).parents[2]
GPT2 = ROOT / "tests/stored_runs/format_1/gpt2/run"
GENERATE = [GPT2, "--device", "cpu", "--temperature", "0", "--length", "8", "--prompt", "a"]


def run(*words, status=0, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed here")
    run("cmake", "--install", BIN.parent, "--prefix", folder)
    return folder


def test_installed_commands_work(prefix):
    assert sorted(os.listdir(prefix / "bin")) == sorted(os.listdir(BIN))
    expected = run(BIN / "gpt2-generate", *GENERATE).stdout
    assert run(prefix / "bin/gpt2-generate", *GENERATE, cwd="/").stdout == expected


def test_no_library_is_taken_from_the_current_folder(prefix, tmp_path):
    (tmp_path / "libm.so.6").write_text("came with the data")
    for folder in [BIN, prefix / "bin"]:
        assert run(folder / "nlu-parse", "--version", cwd=tmp_path).stdout.startswith("headroom")


def test_another_torch_is_named(prefix, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "version.py").write_text("__version__ = '2.5.1+cpu'\n")
    (tmp_path / "lib/libc10.so").symlink_to(Path(find_spec("torch").origin).with_name("lib") / "libc10.so")
    environment = {**os.environ, "LD_PRELOAD": tmp_path / "lib/libc10.so"}
    message = run(prefix / "bin/gpt2-generate", *GENERATE, status=1, env=environment).stderr
    assert f"built for torch {version('torch').split('+')[0]}, but {tmp_path} holds 2.5.1+cpu" in message


def test_the_example_builds_against_the_package_learns_and_resumes(prefix, tmp_path):
    run(
        "cmake",
        "-S",
        ROOT / "examples/tagger",
        "-B",
        tmp_path,
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", tmp_path)
    # Only the word before tells what "fish" is.
    sentences = [
        "we/PRON fish/VERB here/ADV",
        "the/DET fish/NOUN swim/VERB",
        "we/PRON see/VERB the/DET sea/NOUN",
    ]
    (tmp_path / "data").write_text("\n".join(random.Random(0).choices(sentences, k=100)))
    command = [tmp_path / "tagger-train", "data", "--device", "cpu", "--steps"]
    run(*command, "60", cwd=tmp_path)
    assert "Resuming after step 60" in run(*command, "62", cwd=tmp_path).stderr
    records = map(json.loads, (tmp_path / "runs/tagger/metrics.jsonl").read_text().splitlines())
    losses = [record["val_loss"] for record in records if "val_loss" in record]
    assert losses[0] > 1.5
    assert losses[-1] < 0.05  # ignoring that word would cost about 0.14


def test_a_wheel_requires_its_torch_and_its_scripts_start_the_commands(prefix, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    metadata = runpy.run_path("packaging/wheel_metadata.py")["dynamic_metadata"]({}, {})
    assert sorted(metadata["scripts"]) == sorted(os.listdir(BIN))
    assert f"torch=={'.'.join(version('torch').split('.')[:2])}.*" in metadata["dependencies"]
    assert run(BIN / "nlu-parse", "--version").stdout == f"headroom {metadata['version']}\n"

    shutil.copytree("packaging/headroom", tmp_path / "headroom")
    (tmp_path / "headroom/bin").symlink_to(prefix / "bin")
    module, name = metadata["scripts"]["gpt2-generate"].split(":")
    script = [sys.executable, "-c", f"from {module} import {name}; {name}()", *GENERATE]
    assert run(*script, cwd=tmp_path).stdout == run(BIN / "gpt2-generate", *GENERATE).stdout

    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(script, cwd=tmp_path, stdout=writer).returncode == -signal.SIGPIPE
    os.close(writer)
