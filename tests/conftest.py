"""Fixtures for the tests that run the commands. HEADROOM_TEST_DEVICE=cuda runs them on a GPU."""

import random

import pytest

import assistant
import toy_language
from commands import Headroom


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A random GPT-2 with a token for each byte, as transformers saves it."""
    import tokenizers
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("tiny")
    letters = [*sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet()), "<|endoftext|>"]
    transformers.GPT2Tokenizer(
        vocab={letter: i for i, letter in enumerate(letters)}, merges=[]
    ).save_pretrained(folder)
    sizes = {"vocab_size": 257, "n_positions": 96, "n_embd": 64, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(**sizes, bos_token_id=256, eos_token_id=256, initializer_range=0.08)
    torch.manual_seed(0)
    model = transformers.GPT2LMHeadModel(config)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.02 * torch.randn_like(parameter)  # or the biases would all be zero
    model.save_pretrained(folder)
    return folder


@pytest.fixture
def headroom(tmp_path, cache, tiny_model):
    words = random.Random(0).choices(["the", "tide", "turns", "at", "dawn", "and", "gulls", "cry.\n"], k=2000)
    (tmp_path / "text.txt").write_text(" ".join(words))
    return Headroom(tmp_path, cache, tiny_model)


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory, cache):
    """A run that has learnt the toy language."""
    folder = tmp_path_factory.mktemp("toy")
    toy_language.write_corpus(folder)
    Headroom(folder, cache, None).run(*toy_language.training("--steps", 800, "--lr", 0.01, "--dropout", 0))
    return folder / "run"


@pytest.fixture
def nmt(tmp_path, cache):
    """Runs commands beside the toy language's files."""
    toy_language.write_corpus(tmp_path)
    return Headroom(tmp_path, cache, None)


@pytest.fixture(scope="session")
def assistant_run(tmp_path_factory, cache):
    """A run that has learnt the made-up assistant."""
    folder = tmp_path_factory.mktemp("assistant")
    (folder / "nlu.yml").write_text(assistant.training_file())
    Headroom(folder, cache, None).run("nlu-train", "nlu.yml", "--out", "run", "--steps", 250)
    return folder / "run"


@pytest.fixture
def nlu(tmp_path, cache):
    """Runs commands beside the assistant's data/."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data/nlu.yml").write_text(assistant.training_file())
    return Headroom(tmp_path, cache, None)
