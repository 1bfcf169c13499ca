"""Files that are unreadable, misencoded, packed or very large."""

import gzip
import json
import os
import shutil
import subprocess
import sys

import pytest

import toy_language
from commands import BIN


def tokenize(headroom, *arguments, before=()):
    words = [*before, BIN / "gpt2-tokenize", "--model", headroom.model, *arguments]
    return subprocess.run(
        words, cwd=headroom.folder, env=headroom.environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("locked", ["notes", "notes/a.txt"])
def test_an_unreadable_file_or_folder(headroom, locked):
    (headroom.folder / "notes").mkdir()
    (headroom.folder / "notes/a.txt").write_text("fog")
    (headroom.folder / locked).chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    done = tokenize(headroom, "notes", before=as_a_user)
    (headroom.folder / locked).chmod(0o700)
    assert done.returncode == 2
    assert f"cannot read {locked}" in done.stderr
    assert "Permission denied" in done.stderr


@pytest.mark.parametrize(("name", "words"), [("other", "No such file"), ("pytorch_model.bin", "a pickle")])
def test_a_model_without_safetensors(headroom, name, words):
    headroom.model = shutil.copytree(headroom.model, headroom.folder / "copy")
    (headroom.model / "model.safetensors").rename(headroom.model / name)
    assert words in headroom.finetune(status=2).stderr


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        (["nmt-train", "--config", "f.toml"], "save the file as UTF-8"),
        (["nmt-train", "--config", "f.yml"], "save the file as UTF-8"),
        ([*toy_language.training(), "--src-vocab", "f.txt"], "save the file as UTF-8"),
        (["nlu-train", "f.yml"], "--encoding"),
    ],
)
def test_bytes_that_are_not_utf8_get_a_cure_that_applies(nmt, command, cure):
    (nmt.folder / command[-1]).write_bytes(b"#\n#caf\xe9\n")
    message = nmt.run(*command, status=2).stderr
    assert f"{command[-1]}, line 2" in message
    assert cure in message


def test_a_packed_json_array_is_rows(headroom):
    rows = json.dumps([{"author": "a", "text": "fog"}, {"author": "b", "text": "rain"}]).encode()
    (headroom.folder / "rows.json.gz").write_bytes(gzip.compress(rows))
    assert tokenize(headroom, "rows.json.gz", "--count").stdout == f"{len('fog') + 1 + len('rain')}\n"


def test_memory_does_not_grow_with_the_text_or_its_lines(headroom):
    def peak(megabytes):
        with (headroom.folder / "line.txt").open("w") as file:
            file.writelines(["tide " * 200_000] * megabytes)
        report = "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
        report += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        done = tokenize(
            headroom, "line.txt", "--count", "--threads", "2", before=[sys.executable, "-c", report]
        )
        tokens, kibibytes = map(int, done.stdout.split())
        assert tokens == megabytes * 1_000_000 + 1
        return kibibytes

    assert peak(100) - peak(20) < 30_000


def test_samples_of_stray_bytes_are_valid_utf8_and_training_goes_on(headroom):
    output = headroom.finetune("--steps", 3, "--sample-every", 1, "--lr", 1e-9).stdout  # decoded strictly
    assert "\ufffd" in output
    assert list(headroom.metrics("loss")) == [1, 2, 3]


def test_validation_files_of_different_lengths(nmt):
    (nmt.folder / "valid.bb").write_text("A\nB\n")
    assert "valid.bb has 2 lines but valid.aa has 40" in nmt.run(*toy_language.training(), status=2).stderr


def test_a_very_long_validation_sentence_stays_within_the_budget(nmt):
    for name in ["valid.aa", "valid.bb"]:
        text = (nmt.folder / name).read_text()
        (nmt.folder / name).write_text(text + (text.split()[0] + " ") * 200_000 + "\n")
    nmt.run(*toy_language.training("--steps", 3, "--eval-every", 1, "--memory", "1GiB", "--device", "cpu"))
    assert list(nmt.metrics("bleu")) == [1, 2, 3]
    assert max(nmt.metrics("memory").values()) < 1 << 30


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("nmt-train", "--src"),
        ("nmt-translate", "--input"),
        ("gpt2-generate", "--prompt"),
        ("nlu-parse", "<<<"),
    ],
)
def test_a_stray_argument_gets_an_example(nmt, command, cure):
    assert cure in nmt.run(command, "train.aa", "train.bb", status=2).stderr


def test_a_model_of_another_task_is_named(nmt, toy_run):
    assert 'model_type = "headroom-seq2seq"' in nmt.run("gpt2-generate", toy_run, status=2).stderr


def test_an_unfinished_entity_is_named(nlu):
    (nlu.folder / "data/more.yml").write_text("nlu:\n- intent: name\n  examples: |\n    - I am [Bob](name\n")
    assert (
        "more.yml, line 4: this looks like an unfinished entity" in nlu.run("nlu-train", "--dry-run").stderr
    )


def test_many_epochs_are_written_out(headroom):
    assert "(100 epochs)" in headroom.finetune("--epochs", 100, "--batch-size", 1, "--dry-run").stdout
