"""gpt-2-simple's options do what they do there."""

import tomllib

from safetensors.torch import load_file


def test_its_finetuning_options(headroom):
    flags = ["gpt2-finetune", "--dataset", "text.txt", "--model_name", headroom.model, "--run_name", "mine"]
    flags += ["--learning_rate", 0.003, "--batch_size", 2, "--accumulate_gradients", 3, "--steps", 6]
    flags += ["--sample_every", 6, "--sample_length", 3, "--sample_num", 2, "--sample-prompt", "Zq"]
    flags += ["--save_every", 1, "--max_checkpoints", 4, "--print_every", 2]
    flags += ["--only_train_transformer_layers", "--use_memory_saving_gradients"]
    done = headroom.run(*flags, "--restore_from", "fresh")
    out = "checkpoint/mine"
    assert set(headroom.metrics("items", out).values()) == {6 * 96}
    assert headroom.metrics("lr", out)[1] == 0.003
    assert [int(path.name[5:]) for path in headroom.checkpoints(out)] == [3, 4, 5, 6]
    assert [line.split()[1] for line in done.stderr.splitlines() if line.startswith("step")] == [
        "2/6",
        "4/6",
        "6/6",
    ]
    assert "recomputing most of each layer" in done.stderr
    samples = done.stdout.strip().split("\n====================\n")
    assert [sample[:2] for sample in samples] == ["Zq", "Zq"]
    assert max(map(len, samples)) <= 5
    before, after = (
        load_file(folder / "model.safetensors")
        for folder in [headroom.model, headroom.folder / out / "model"]
    )
    assert {name for name in before if not before[name].equal(after[name])} == {
        name for name in before if ".h." in name
    }

    assert "would overwrite" in headroom.run(*flags, "--restore_from", "fresh", status=2).stderr
    assert "both name the run" in headroom.run(*flags, "--out", "other", status=2).stderr
    headroom.run(*flags, "--steps", 7, "--max_checkpoints", 1)
    assert [int(path.name[5:]) for path in headroom.checkpoints(out)] == [7]
    assert set(headroom.metrics("items", out).values()) == {6 * 96}
    headroom.finetune("--restore_from", out, "--steps", 1)
    assert tomllib.loads((headroom.folder / "run/run.toml").read_text())["settings"]["model"].endswith(out)
    assert (
        headroom.run("gpt2-generate", "--run_name", "mine", "--prefix", "a", "--length", 1).stdout[0] == "a"
    )


def test_its_generation_options(headroom):
    flags = ["--temperature", 0, "--length", 12]
    whole = headroom.generate("--prompt", "the", *flags)
    text = whole.removeprefix("the").removesuffix("\n")
    flags += ["--prefix", "the", "--include_prefix=False", "--nsamples", 2, "--sample_delim=--\n"]
    assert headroom.generate(*flags) == f"{text}\n--\n{text}\n"
    (headroom.folder / "options.toml").write_text('destination_path = "out.txt"')
    assert headroom.generate(*flags, "--truncate", text[-1], "--config", "options.toml") == ""
    start = text.partition(text[-1])[0]
    assert (headroom.folder / "out.txt").read_text() == f"{start}\n--\n{start}\n"
