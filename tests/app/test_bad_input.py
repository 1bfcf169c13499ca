"""Mistakes get a message that names the cause."""

import json
import shutil

import pytest


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--stpes", 3], "did you mean --steps?"),
        (["--batchsize", 3], "did you mean --batch-size?"),
        (["--steps", "many"], "--steps must be a whole number"),
        (["--steps", 1.5], "--steps must be a whole number"),
        (["--steps"], "steps"),
        (["--lr", "nan"], "--lr must be a number"),
        (["--lr=-1"], "--lr must be at least 0"),
        (["--dropout", 1], "--dropout must be at most"),
        (["--precision", "pf32"], "did you mean fp32?"),
        (["--max-time", "10 weeks"], "a time such as"),
        (["--memory", 4], "a size such as 4GiB"),
        (["--device", "tpu"], "--device cannot be"),
        (["--context", 97], "96 positions"),
        (["--layers", 2], "need --from-scratch"),
        (["--from-scratch", "--heads", 5], "among 5 heads"),
        (["--model", "./absent"], "no model folder"),
        (["absent.txt"], "absent.txt"),
    ],
)
def test_flags(headroom, flags, words):
    assert words in headroom.finetune(*flags, status=2).stderr
    assert not (headroom.folder / "run").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lr = 1e-3\nstesp = 3\n", "job.toml:2: unknown key stesp; did you mean steps?"),
        ("steps = true\n", "job.toml:1: steps must be a whole number"),
        ("steps = [1, 2]\n", "single value"),
        ("steps 3\n", "not valid TOML"),
        ("steps\u00a0= 3\n", "no-break space"),
        pytest.param("lr = " + "[" * 100_000, "nests more than 200 levels", id="deep"),
        pytest.param("a." * 100_000 + "a = 1", "nests more than 200 levels", id="dotted"),
        pytest.param(f"max-time = '{'1s' * 100_000}'", "a time such as", id="endless time"),
        pytest.param("#\n" * (9 << 20), "is over 16 MiB", id="huge"),
    ],
)
def test_config_files(headroom, text, words):
    (headroom.folder / "job.toml").write_text(text)
    assert words in headroom.finetune("--config", "job.toml", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_flag_wins_over_a_config_file_as_windows_saves_it(headroom, encoding):
    text = 'steps = 9\r\nbatch_size = 2\r\nmax-time = "1h30m"'
    (headroom.folder / "job.toml").write_bytes(text.encode(encoding))
    plan = headroom.finetune("--config", "job.toml", "--steps", 3, "--dry-run").stdout
    assert plan.startswith("Plan: 3 steps")
    assert "1h 30m, batch size 2" in plan


def test_odd_paths_resume_and_short_text_trains(headroom):
    name = 'Mes "thés", v\\2.TXT'
    (headroom.folder / name).write_text("Hi")
    headroom.finetune("--steps", 1, text=name, out="a run")
    headroom.run("gpt2-finetune", "--steps", 2, "--out", "a run")
    assert headroom.metrics("items", "a run") == {1: 2, 2: 2}


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html><html>Not found</html>", "an HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (None, "cut short"),
    ],
)
def test_damaged_weights(headroom, contents, words):
    headroom.model = shutil.copytree(headroom.model, headroom.folder / "copy")
    path = headroom.model / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-9] if contents is None else contents)
    message = headroom.finetune(status=2).stderr
    assert str(path) in message
    assert words in message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model_type": "llama"}, "model_type"),
        ({"tie_word_embeddings": False}, "tie_word_embeddings"),
        ({"activation_function": "silu"}, "activation_function"),
        ({"n_layer": 1}, "more layers"),
        ({"n_layer": 3}, "has no tensor"),
        ({"n_embd": 32}, "has shape"),
        ({"n_head": "two"}, "config.json"),
        ({"n_head": 2.5}, "2.5 is too large, or not a whole number"),
        ({"n_embd": 1e30}, "too large"),
        ({"vocab_size": 100}, "the tokenizer has 257"),
    ],
)
def test_a_model_that_we_would_misread(headroom, change, words):
    headroom.model = shutil.copytree(headroom.model, headroom.folder / "copy")
    path = headroom.model / "config.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **change}))
    assert words in headroom.finetune(status=2).stderr


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "tokenizer_config.json"])
def test_a_models_json_has_limits(headroom, name):
    headroom.model = shutil.copytree(headroom.model, headroom.folder / "copy")
    with (headroom.model / name).open("w") as file:
        file.write('{"model_type": ' + "[" * 100_000 + "]" * 100_000 + "}")
        file.flush()
        assert f"{name} nests more than 200 levels" in headroom.finetune(status=2).stderr
        file.truncate(2 << 30)
        assert f"{name} is over 1 GiB" in headroom.finetune(status=2).stderr


def test_a_run_on_many_files_with_brackets_in_their_names_resumes(headroom):
    names = [f"[{number}...txt" for number in range(300)]
    for name in names:
        (headroom.folder / name).write_text("fog")
    headroom.finetune(*names, "--steps", 1)
    assert max(map(len, (headroom.folder / "run/run.toml").read_text().splitlines())) < 500
    assert "Resuming" in headroom.finetune(*names, "--steps", 2).stderr


def test_a_gpu_that_cannot_be_used_stops_the_run(headroom):
    message = headroom.finetune("--device", "cuda:99", status=1).stderr
    assert "cannot use the GPU" in message
    assert "--device cpu" in message
