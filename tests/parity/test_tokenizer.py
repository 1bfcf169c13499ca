"""gpt2-tokenize gives Hugging Face's ids."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download
from transformers import AddedToken, AutoTokenizer

from commands import BIN

pytestmark = pytest.mark.hub

MODEL = "openai-community/gpt2"

CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
SPACES = [*"   \t\n\n\v\f\r\x1c\x1f\x85\xa0\u1680\u180e\u2003\u200b\u2028\u202f\u3000\ufeff", "\r\n"]
FRAGMENTS = [
    *"'s 't 're 've 'm 'll 'd 'S ' '' the The ing 2024 3.14 ... !? naïve Привет 漢字 हिन्दी ²Ⅷ 👩‍🔬".split(),  # noqa: SIM905
    *["<|endoftext|>", "<|endoftext|", "<|", "[PAD]", "<mask>", "foo bar", "bar none", "\0"],
]


def random_documents(seed, count):
    generator = random.Random(seed)
    pools = [SPACES, SPACES, FRAGMENTS, FRAGMENTS, CHARACTERS[:0x250], CHARACTERS[:0x20000], CHARACTERS]
    texts = (
        "".join(generator.choice(generator.choice(pools)) for _ in range(generator.randint(1, 60)))
        for _ in range(count)
    )
    return [text for text in texts if text.strip()]


@pytest.fixture(scope="module")
def reference():
    return AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture
def tokenize(tmp_path):
    def run(*arguments, text=None):
        done = subprocess.run(
            [BIN / "gpt2-tokenize", *arguments],
            env={**os.environ, "HEADROOM_CACHE": str(tmp_path / "cache")},
            input=text,
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stderr
        return [int(line) for line in done.stdout.split()]

    return run


@pytest.fixture
def check(tokenize, tmp_path):
    """Compares the ids of documents. JSON Lines carries them, since a text file's line ends are unified."""

    def compare(documents, tokenizer, model=MODEL):
        rows = tmp_path / "rows.jsonl"
        rows.write_text("".join(json.dumps({"text": text}) + "\n" for text in documents))
        encodings = tokenizer.backend_tokenizer.encode_batch_fast(documents)
        expected = [token for row in encodings for token in [tokenizer.eos_token_id, *row.ids]][1:]
        ids = tokenize(rows, "--model", model)
        for start in range(0, max(len(ids), len(expected)), 20):  # pytest is slow to diff long lists
            window = slice(start, start + 20)
            assert ids[window] == expected[window], tokenizer.decode(expected[window])

    return compare


def test_random_unicode(check, reference):
    check(random_documents(seed=1, count=10_000), reference)


def test_every_character_is_in_the_same_class(tokenize, reference, tmp_path):
    """GPT-2 has few merges with rare bytes, so a wrong split seldom shows in its ids. Here each one does."""
    letters = [reference.convert_ids_to_tokens(token) for token in range(256)]
    merges = [(left, right) for left in "a1!" for right in letters]
    vocabulary = {token: number for number, token in enumerate([*letters, *map("".join, merges)])}
    tokenizer = type(reference)(vocab=vocabulary, merges=merges)
    tokenizer.save_pretrained(tmp_path / "model")
    (tmp_path / "model/config.json").write_text("{}")
    # Unicode assigns nothing in planes 4 to 13, and planes 15 and 16 are private.
    characters = [each for each in CHARACTERS if ord(each) >> 16 in (0, 1, 2, 3, 14) and each != "\r"]
    lines = [f"a{each} 1{each} !{each}" for each in characters]
    text = "\n".join(lines) + "\n"
    batches = ["\n".join(lines[start : start + 1000]) + "\n" for start in range(0, len(lines), 1000)]
    expected = [token for row in tokenizer.backend_tokenizer.encode_batch_fast(batches) for token in row.ids]
    same = tokenize("--model", tmp_path / "model", text=text) == expected
    assert same, "run data/make_character_classes.py with this version of tokenizers"


def test_long_words(check, reference):
    generator = random.Random(2)
    alphabets = ["etaoinshr", "0123456789", "-=*", "漢字かな", "a"]
    words = ["".join(generator.choices(alphabet, k=50_000)) for alphabet in alphabets]
    check([*words, " " * 50_000 + "x", "x" + "\n" * 50_001], reference)


def test_vocabulary_and_merges_alone(check, reference, tmp_path):
    names = ["config.json", "vocab.json", "merges.txt"]
    folder = Path(snapshot_download(MODEL, allow_patterns=names))
    for name in names:
        shutil.copy(folder / name, tmp_path)
    check(random_documents(seed=3, count=500), reference, tmp_path)


def test_added_tokens_as_transformers_saves_them(check, tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    mask = AddedToken("<mask>", lstrip=True, rstrip=True)
    tokenizer.add_special_tokens({"pad_token": "[PAD]", "mask_token": mask})
    tokenizer.add_tokens(["foo bar", "foo", AddedToken("bar none", normalized=False)])
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text("{}")
    check([*random_documents(seed=4, count=2000), "foo bar none"], tokenizer, tmp_path)


def test_standard_input_and_count(tokenize):
    assert tokenize(text="Hello world<|endoftext|>\r\n") == [15496, 995, 50256, 198]
    assert tokenize("--count", text="Hello world\n") == [3]
