"""report.html, and the events that TensorBoard reads."""

import base64
import io
import shutil
from html.parser import HTMLParser

import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import pictures

ATTACK = '<script>alert("&amp;")<script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    def reloads(self):
        return any(meta.get("http-equiv") == "refresh" for meta in self.all("meta"))


def test_tensorboard_reads_each_step_once_after_a_crash(headroom):
    flags = ["--eval-every", 100, "--save-every", 130, "--patience", 0, "--context", 8, "--batch-size", 1]
    headroom.finetune(*flags, "--steps", 200)
    shutil.rmtree(headroom.checkpoints()[-1])
    headroom.finetune(*flags, "--steps", 900)
    events = EventAccumulator(str(headroom.folder / "run")).Reload()
    for tag, key in [("train/loss", "loss"), ("train/lr", "lr"), ("validation/loss", "val_loss")]:
        assert [event.step for event in events.Scalars(tag)] == list(headroom.metrics(key))
        assert [event.value for event in events.Scalars(tag)] == pytest.approx(
            list(headroom.metrics(key).values())
        )
    # 900 steps are drawn as the means of four.
    assert len(Page(headroom.folder / "run/report.html").all("polyline")[0]["points"].split()) == 225


def test_it_is_there_while_training_and_users_text_stays_text(headroom):
    flags = [
        "--steps",
        1000000,
        "--patience",
        0,
        "--sample-every",
        1,
        "--sample-prompt",
        ATTACK,
        "--sample-length",
        1,
    ]
    process = headroom.start(*headroom.training(*flags, out=ATTACK))
    path = headroom.folder / ATTACK / "report.html"
    try:
        headroom.wait_for_step(process, 2, ATTACK)
        assert Page(path).reloads()
    finally:
        process.terminate()
        process.communicate()
    page = Page(path)
    assert not page.reloads()
    assert not page.all("script")
    assert page.text.count(ATTACK) >= 3  # the title, the heading and a sample
    assert [svg["aria-label"].split()[0] for svg in page.all("svg")] == ["Loss", "Learning", "Speed,", "Peak"]
    assert "Activations" in page.text


def test_it_shows_the_matrix_and_the_worst_pictures(headroom):
    for part, count in [("train", 10), ("val", 3)]:
        folder = pictures.write_classes(
            headroom.folder / "data" / part, dict.fromkeys(pictures.COLOURS, count)
        )
        (folder / "blue").rename(folder / ATTACK)
    (folder / "red/0.png").rename(folder / ATTACK / "<b id=x>.png")
    pictures.train(headroom, "--steps", 60)
    page = Page(headroom.folder / "run/report.html")
    assert not page.all("script")
    assert f"{ATTACK}, taken for red" in page.text
    assert f"val/{ATTACK}/<b id=x>.png" in page.text
    [picture] = page.all("img")
    red, green, blue = Image.open(io.BytesIO(base64.b64decode(picture["src"].partition(",")[2]))).getpixel(
        (64, 64)
    )
    assert red > max(green, blue)
    assert len([cell for cell in page.all("td") if "style" in cell]) == 4


def test_it_shows_intents_and_translations(assistant_run, toy_run):
    assert "Entities by token" in Page(assistant_run / "report.html").text
    assert "bleu" in Page(toy_run / "report.html").text


def test_the_worst_pictures_are_not_taken_for_data(headroom):
    pictures.write_classes(headroom.folder / "data", dict.fromkeys(pictures.COLOURS, 12))
    pictures.train(headroom, "--steps", 1, "--lr", 0, out="data/runs/first")
    assert list((headroom.folder / "data/runs/first/mistakes").glob("*.png"))
    assert "Resuming" in pictures.train(headroom, "--steps", 2, out="data/runs/first").stderr


def test_a_failed_run_says_why_and_stops_reloading(headroom):
    headroom.finetune("--steps", 50, "--lr", 1e12, status=1)
    page = Page(headroom.folder / "run/report.html")
    assert "error: the loss is not a finite number" in page.text
    assert not page.reloads()
