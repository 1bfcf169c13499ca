"""A run's model/ folder in CTranslate2."""

import pytest

import toy_language

ctranslate2 = pytest.importorskip("ctranslate2")
sentencepiece = pytest.importorskip("sentencepiece")

LINES = toy_language.sentences(200, seed=3)


def compare(nmt, run, split, join):
    """Greedy output is the same, and so is its log-probability, which any misplaced weight would change."""
    search = ["--beam", 1, "--max-length", 20, "--precision", "fp32", "--scores"]
    output = nmt.run("nmt-translate", run, *search, stdin=toy_language.as_text(LINES)).stdout
    ours = [line.split(" ||| ") for line in output.splitlines()]
    translator = ctranslate2.Translator(str(run / "model"), compute_type="float32", intra_threads=1)
    sources = [split(line) for line in LINES]
    theirs = [
        r.hypotheses[0] for r in translator.translate_batch(sources, beam_size=1, max_decoding_length=20)
    ]
    scores = [sum(result.log_probs) for result in translator.score_batch(sources, theirs)]
    same = [i for i, (_, text) in enumerate(ours) if text == join(theirs[i])]
    assert len(same) >= 0.99 * len(LINES)
    ended = [i for i in same if 1 < len(theirs[i]) < 20]  # the others are bent by a limit on the length
    assert len({ours[i][1] for i in ended}) > 50
    assert [float(ours[i][0]) for i in ended] == pytest.approx([scores[i] for i in ended], abs=2e-3)


def test_words_and_separate_embeddings(nmt, toy_run):
    compare(nmt, toy_run, str.split, " ".join)


def test_subwords_shared_embeddings_and_unequal_stacks(nmt):
    sizes = [*toy_language.SIZES, "--decoder-layers", 1, "--vocab-size", 150, "--source-end=false"]
    recipe = ["--steps", 300, "--batch-size", 256, "--lr", 0.01, "--dropout", 0, "--eval-every", 0]
    nmt.run(
        "nmt-train", "--src", "train.aa", "--tgt", "train.bb", *sizes, *recipe, "--threads", 1, "--out", "run"
    )
    subwords = sentencepiece.SentencePieceProcessor(str(nmt.folder / "run/model/source.spm"))
    compare(nmt, nmt.folder / "run", lambda line: subwords.encode(line, out_type=str), subwords.decode)
