"""nlu-train and nlu-parse, as a user runs them."""

import json
import random
import socket
import subprocess

import pytest

from assistant import nlu_file
from commands import BIN, DEVICE, Headroom


def parse(nlu, run, lines, *flags):
    output = nlu.run("nlu-parse", run, *flags, stdin="".join(f"{line}\n" for line in lines)).stdout
    return [json.loads(line) for line in output.split("\n")[:-1]]


def train(nlu, *flags, out="run", **options):
    return nlu.run("nlu-train", "--out", out, *flags, **options)


def test_an_answer_has_rasas_form_with_offsets_in_characters(nlu, assistant_run):
    text = "👍🏽 get me to दिल्ली from New York!"
    (answer,) = parse(nlu, assistant_run, [text])
    assert answer["text"] == text
    assert answer["intent"] == answer["intent_ranking"][0]
    assert answer["intent"]["name"] == "fly"
    confidences = [intent["confidence"] for intent in answer["intent_ranking"]]
    assert confidences == sorted(confidences, reverse=True)
    assert sum(confidences) == pytest.approx(1, abs=1e-4)
    assert [text[a:b] for a, b in answer["text_tokens"]] == [*text[:-1].split(), "!"]
    found = [(text[e["start"] : e["end"]], e["entity"], e["role"], e["value"]) for e in answer["entities"]]
    assert found == [("दिल्ली", "city", "to", "दिल्ली"), ("New York", "city", "from", "NYC")]
    assert [e.get("processors") for e in answer["entities"]] == [None, ["EntitySynonymMapper"]]
    assert all(
        0.5 < e[key] <= 1 for e in answer["entities"] for key in ["confidence_entity", "confidence_role"]
    )


def test_groups_new_words_retrieval_intents_and_odd_lines(nlu, assistant_run):
    lines = [
        "one ham pizza and one with cheese",
        "how is the weather in Quito?",
        "when do you open",
        "",
        " \t",
    ]
    order, weather, faq, *blanks, long = parse(nlu, assistant_run, [*lines, "hello " * 100_000])
    assert [(e["value"], e["group"]) for e in order["entities"]] == [("ham", "1"), ("cheese", "2")]
    assert [(e["value"], e.get("role")) for e in weather["entities"]] == [("Quito", None)]
    assert faq["intent"]["name"] == "faq"
    assert faq["response_selector"]["faq"]["response"]["intent_response_key"] == "faq/hours"
    assert [(blank["intent"]["name"], blank["entities"]) for blank in blanks] == [(None, [])] * 2
    assert len(long["text_tokens"]) == 1024


def test_each_line_is_answered_at_once_even_through_a_socket(assistant_run):
    ours, theirs = socket.socketpair()  # what Node and asyncio give a child for a pipe
    ours.settimeout(300)
    command = [BIN / "nlu-parse", assistant_run, "--device", DEVICE]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs), ours, ours.makefile("rw") as stream:
        theirs.close()
        for line, intent in [("hi there", "greet"), ("fly from Lima to Oslo", "fly")]:
            print(line, file=stream, flush=True)
            assert json.loads(stream.readline())["intent"]["name"] == intent


def test_scores_count_what_the_model_gets_wrong(nlu, assistant_run):
    # The model finds every city, so these labels make two intents and two entities wrong.
    wrong = {
        "weather": [
            "how is the weather in [Oslo](city)?",
            "how is the weather in New [York](city)?",
            "hello",
        ],
        "unseen": ["how is the weather in [Lima](food)?"],
    }
    (nlu.folder / "test.yml").write_text(nlu_file(wrong))
    flags = ["--eval-only", "--model", assistant_run, "--report", "report.json"]
    done = nlu.run("nlu-train", "--valid", "test.yml", *flags)
    scores, report = json.loads(done.stdout), json.loads((nlu.folder / "report.json").read_text())
    assert [scores[key] for key in ["accuracy", "entity_f1", "span_f1"]] == pytest.approx(
        [2 / 4, 4 / 7, 2 / 6]
    )
    assert "never trained on, and count as errors: unseen" in done.stderr
    weather = next(row for row in report["intents"] if row["name"] == "weather")
    assert (weather["precision"], weather["guessed"]) == (pytest.approx(2 / 3), {"greet": 1, "weather": 2})
    city = next(row for row in report["entities"] if row["name"] == "city")
    assert (city["tokens"], city["precision"], city["recall"]) == (2, 0.5, 1)
    assert [error["place"] for error in report["errors"]] == [f"test.yml, line {n}" for n in [6, 7, 10]]
    assert report["errors"][0]["guessed_text"] == "how is the weather in [New York](city)?"
    assert nlu.run("nlu-train", "test.yml", *flags).stdout == done.stdout


def test_a_rasa_project_trains_with_its_config(nlu):
    (nlu.folder / "config.yml").write_text(
        "pipeline:\n- name: WhitespaceTokenizer\n- name: DucklingEntityExtractor\n"
        "- name: DIETClassifier\n  epochs: 2\n  batch_size: [19, 64]\n  transformer_size: 64\n"
        "  learning_rate: 0.5\n  entity_recognition: no\n  constrain_similarities: true\n"
        "- name: FallbackClassifier\n  threshold: 0.99\n"
    )
    messages = nlu.run("nlu-train", "--lr", 0.001).stderr
    assert "config.yml, line 3: DucklingEntityExtractor is not supported" in messages
    assert "no effect here: constrain_similarities" in messages
    run = f"runs/nlu-{nlu.folder.name}"
    assert nlu.metrics("items", run) == dict.fromkeys(range(1, 9), 19)
    assert max(nlu.metrics("lr", run).values()) == pytest.approx(0.001)
    config = json.loads((nlu.folder / run / "model/config.json").read_text())
    assert (config["width"], config["entities"], config["ambiguity_threshold"]) == (64, [], 0.1)
    assert parse(nlu, run, ["hello"])[0]["intent"] == {"name": "nlu_fallback", "confidence": 0.99}
    sure = parse(
        nlu, run, ["hello"], "--fallback-threshold", 0, "--ambiguity-threshold", 0, "--ranking-length", 2
    )
    assert len(sure[0]["intent_ranking"]) == 2

    (nlu.folder / "bad.yml").write_text("pipeline:\n- name: DIETClassifier\n  epochs: many\n")
    assert "bad.yml, line 3: epochs" in train(nlu, "--config", "bad.yml", status=2).stderr


def test_with_no_data_it_learns_the_built_in_example(tmp_path, cache):
    nlu = Headroom(tmp_path, cache, None)
    assert "built-in" in nlu.run("nlu-train", "--steps", 150).stderr
    scores = json.loads((tmp_path / "runs/nlu-example/scores.json").read_text())
    assert scores["held_out"]
    assert min(scores["accuracy"], scores["span_f1"]) > 0.9


def test_a_lookup_and_a_regex_tell_apart_words_that_training_never_met(nlu):
    chance = random.Random(0)
    words = ["".join(chance.choices("abcdefgh", k=6)) for _ in range(330)]
    drugs, codes, others = words[:110], words[110:220], words[220:]
    examples = [f"get [{w}](drug)" for w in drugs[10:]] + [f"get [{w}](code)" for w in codes[10:]]
    hints = "- lookup: drug\n  examples: |\n" + "".join(f"    - {word.upper()}\n" for word in drugs)
    hints += f"- regex: code\n  examples: |\n    - {'|'.join(codes)}\n"
    (nlu.folder / "data/nlu.yml").write_text(
        nlu_file({"get": examples + [f"get {w}" for w in others[10:]]}, hints)
    )
    train(nlu, "--steps", 100)
    answers = parse(nlu, "run", [f"get {word}" for word in drugs[:10] + codes[:10] + others[:10]])
    found = [[entity["entity"] for entity in answer["entities"]] for answer in answers]
    assert sum(map(list.__eq__, found, [["drug"]] * 10 + [["code"]] * 10 + [[]] * 10)) >= 25


def test_resuming_and_micro_batches_change_only_rounding(nlu):
    flags = ["--precision", "fp32", "--schedule", "constant", "--warmup", 0, "--lr", 1e-4]
    train(nlu, *flags, "--steps", 8)
    train(nlu, *flags, "--steps", 8, "--micro-batch", 20, out="cut")
    train(nlu, *flags, "--steps", 4, out="resumed")
    train(nlu, "--steps", 8, out="resumed")
    assert nlu.metrics("loss", "cut") == pytest.approx(nlu.metrics("loss"), rel=1e-4)
    assert nlu.metrics("grad_norm", "cut") == pytest.approx(nlu.metrics("grad_norm"), rel=1e-4)
    assert nlu.metrics("loss", "resumed") == pytest.approx(
        nlu.metrics("loss"), rel=0 if DEVICE == "cpu" else 1e-4
    )


def test_it_stops_when_validation_stops_improving(nlu):
    (nlu.folder / "data/valid.yml").write_text(
        nlu_file({"weather": ["hello"], "greet": ["when do you open"]})
    )
    done = train(nlu, "--valid", "data/valid.yml", "--steps", 5000, "--eval-every", 5)
    assert "76 to train on, 2 to validate" in done.stderr
    assert "Stopped early" in done.stderr
    assert max(nlu.metrics("loss")) < 200


def test_new_data_is_refused_and_a_new_run_starts_from_the_model(nlu, assistant_run):
    train(nlu, "--steps", 1)
    more = {"agree": ["yes [please](courtesy)", "certainly"]}
    (nlu.folder / "data/a.yml").write_text(nlu_file(more))
    assert "trained on other data" in train(nlu, status=2).stderr
    train(nlu, "--model", assistant_run, "--steps", 1, "--lr", 0, out="next")
    before, after = (parse(nlu, run, ["fly from Cape Town to Oslo"])[0] for run in [assistant_run, "next"])
    assert "agree" in [intent["name"] for intent in after["intent_ranking"]]
    assert after["intent"]["name"] == "fly"
    assert after["entities"] == [pytest.approx(entity, abs=0.05) for entity in before["entities"]]


def test_a_batch_of_long_utterances_fits_in_a_gibibyte(nlu):
    chance = random.Random(0)

    def utterance():
        words = ["".join(chance.choices("abcdefghij", k=5)) for _ in range(266)]
        return " ".join([f"[{words[0]}](type{chance.randrange(50)})", *words[1:]])

    intents = {name: [utterance() for _ in range(64)] for name in "ab"}
    (nlu.folder / "data/nlu.yml").write_text(nlu_file(intents))
    train(nlu, "--batch-size", 128, "--steps", 2, "--memory", "1GiB")
    assert nlu.metrics("items") == {1: 128, 2: 128}
    assert max(nlu.metrics("memory").values()) < 2**30


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["nlu-train", "missing.yml"], "no such file"),
        (["nlu-train", "rules.yml"], "has no `nlu` key"),
        (["nlu-train", "--eval-only"], "needs a model"),
        (["nlu-train", "--heads", 3], "cannot be divided"),
        (["nlu-parse"], "name a run"),
        (["nlu-parse", "data"], "neither a model nor a run"),
        (["nlu-parse", "models/nlu.tar.gz"], "Rasa's own model"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_run(nlu, command, message):
    (nlu.folder / "rules.yml").write_text("rules: []\n")
    assert message in nlu.run(*command, status=2).stderr
    assert not (nlu.folder / "runs").exists()
