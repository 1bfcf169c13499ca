"""nmt-vocab."""

import gzip
import random
import subprocess
from collections import Counter

import pytest

from commands import BIN

SPECIAL = ["<blank>", "<s>", "</s>"]
WORDS = random.Random(0).choices([f"wört{n}" for n in range(300)], [1 / n for n in range(1, 301)], k=2000)


@pytest.fixture
def vocab(tmp_path):
    text = "".join(" ".join(WORDS[at : at + 10]) + "\n" for at in range(0, len(WORDS), 10))
    (tmp_path / "text").write_text(text, encoding="utf-8")

    def run(*arguments, status=0):
        command = [BIN / "nmt-vocab", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout.splitlines()

    return run


def test_words_come_by_frequency_then_by_first_appearance(vocab, tmp_path):
    counts = Counter(WORDS).most_common()
    ranked = [word for word, _ in counts]
    assert vocab("text") == SPECIAL + ranked
    assert vocab("--min_frequency", 3, "text") == SPECIAL + [word for word, count in counts if count >= 3]
    vocab("--size", 50, "--save_vocab", "new/vocab.txt", "text")
    assert (tmp_path / "new/vocab.txt").read_text(encoding="utf-8").splitlines() == SPECIAL + ranked[:47]
    assert vocab("--size", 5, "--size_multiple", 8, "text")[5:] == [
        "averyunlikelytoken0",
        "averyunlikelytoken1",
    ]


def test_gzip_and_other_encodings_give_the_same(vocab, tmp_path):
    text = (tmp_path / "text").read_text(encoding="utf-8")
    (tmp_path / "text.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("cp1252")))
    assert vocab("text.gz", "--encoding", "cp1252") == vocab("text")
    assert "text.gz, line 1" in vocab("text.gz", status=2)


def test_subwords_load_in_sentencepiece(vocab, tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    vocab("--sentencepiece", "model_type=unigram", "--size", 40, "--save_vocab", "sp", "--", "text")
    model = sentencepiece.SentencePieceProcessor(str(tmp_path / "sp.model"))
    pieces = [model.id_to_piece(i) for i in range(len(model))]
    assert 30 < len(pieces) <= 40
    assert (tmp_path / "sp.vocab").read_text(encoding="utf-8").splitlines() == SPECIAL + pieces[4:]


def test_a_sentencepiece_vocabulary_is_converted(vocab, tmp_path):
    (tmp_path / "sp.vocab").write_text("<unk>\t0\n<s>\t0\n</s>\t0\n▁a\t-1.5\n1\t-2\n", encoding="utf-8")
    assert vocab("--from_vocab", "sp.vocab", "--from_format", "sentencepiece") == [*SPECIAL, "▁a", "1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("text --save_vocab ./text", "would overwrite"),
        ("text --size 2", "--size"),
        ("text --min_frequency 9999", "no word"),
        ("text --sentencepiece", "needs --size"),
        ("text --sentencepiece typo=1 --size 40 --save_vocab sp", "typo"),
        ("text --tokenizer_config x.yml", "--tokenizer_config"),
        ("missing", "missing"),
        ("", "name either"),
    ],
)
def test_refusals(vocab, arguments, message):
    assert message in vocab(*arguments.split(), status=2)
