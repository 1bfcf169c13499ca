"""vit-train and vit-classify, on folders as people really have them."""

import json
import os
import shutil
import signal
import struct
import time
import zlib

import numpy as np
import pytest
from PIL import Image

from commands import DEVICE
from pictures import COLOURS, scene, train, write_classes

EVEN = dict.fromkeys(COLOURS, 10)


@pytest.fixture
def data(headroom):
    return write_classes(headroom.folder / "data", EVEN)


def scores(headroom):
    return json.loads((headroom.folder / "run/scores.json").read_text())


def classify(headroom, *arguments, **options):
    lines = headroom.run("vit-classify", "run", *arguments, **options).stdout.splitlines()
    return [line.split("\t") for line in lines]


def test_it_learns_and_scores_the_test_folder_once(headroom):
    for part, count in [("Train", 10), ("valid", 3), ("test", 4)]:
        write_classes(headroom.folder / "data" / part, dict.fromkeys(COLOURS, count))
    (headroom.folder / "data/test/red/0.png").rename(headroom.folder / "data/test/blue/wrong.png")
    done = train(headroom, "--steps", 60, "--sample-every", 60)
    assert "30 to train on, 9 to validate, 12 to test" in done.stderr
    assert "valid/red/0.png\tred" in done.stdout
    assert set(headroom.metrics("items").values()) == {16}
    assert headroom.metrics("accuracy")[60] == headroom.metrics("macro_f1")[60] == 1

    test = scores(headroom)["test"]
    assert test["accuracy"] == pytest.approx(11 / 12)
    assert test["macro_f1"] == pytest.approx((8 / 9 + 1 + 6 / 7) / 3)
    assert test["classes"][0]["guessed"] == {"blue": 4, "red": 1}
    assert ["0", "blue", "5", "1.000", "0.800", "0.889", "4", "0", "1"] in map(
        str.split, done.stdout.splitlines()
    )

    before = headroom.files()
    assert "test:" not in train(headroom, "--steps", 60).stdout
    assert headroom.files() == before
    assert json.loads(train(headroom, "--eval-only").stdout)["accuracy"] == 1
    lines = classify(headroom, "data/valid", "--top-k", 9)
    assert [line[1] for line in lines] == [line[0].split("/")[2] for line in lines]
    assert [sum(map(float, line[2::2])) for line in lines] == pytest.approx([1] * 9, abs=1e-3)


def test_with_no_folder_it_takes_this_one_or_else_the_example(headroom):
    done = headroom.run("vit-train", "--steps", 1, "--layers", 1, "--eval-every", 0)
    assert "built-in example" in done.stderr
    assert "5 classes" in done.stderr
    assert (headroom.folder / "runs/vit-example/model").exists()
    write_classes(headroom.folder, EVEN)
    for _ in range(2):  # runs/ is no class
        assert "3 classes" in headroom.run("vit-train", "--from-scratch", "--steps", 1).stderr


def test_the_micro_batch_and_the_threads_change_only_rounding(headroom, data):
    flags = ["--steps", 8, "--precision", "fp32", "--mix", 1, "--drop-path", 0.5, "--dropout", 0.1]
    train(headroom, *flags, out="whole")
    train(headroom, *flags, "--micro-batch", 55, "--threads", 1, out="cut")
    assert headroom.metrics("loss", "cut") == pytest.approx(headroom.metrics("loss", "whole"), rel=1e-5)
    for flag in ["--mix", "--drop-path"]:
        train(headroom, *flags, flag, 0, out=flag[2:])
        assert headroom.metrics("loss", flag[2:]) != pytest.approx(
            headroom.metrics("loss", "whole"), rel=1e-4
        )


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU adds in no fixed order")
@pytest.mark.parametrize("fine_tunes", [False, True])
def test_killed_it_ends_bit_identical(headroom, data, fine_tunes):
    train(headroom, "--steps", 1, out="start")
    model = ["--model", "start", "--image-size", 52, "--freeze", 1] if fine_tunes else ["--from-scratch"]
    command = ["vit-train", "data", *model, "--steps", 40, "--batch-size", 4, "--save-every", 7]
    headroom.run(*command, "--out", "unbroken")
    for step, number in [(9, signal.SIGKILL), (20, signal.SIGTERM)]:
        process = headroom.start(*command, "--out", "run")
        metrics = headroom.folder / "run/metrics.jsonl"
        while process.poll() is None and not (metrics.exists() and f'"step":{step},' in metrics.read_text()):
            time.sleep(0.001)
        process.send_signal(number)
        process.communicate()
    assert "Resuming" in headroom.run(*command, "--out", "run").stderr
    assert headroom.files("run/model") == headroom.files("unbroken/model")
    assert headroom.metrics("loss") == headroom.metrics("loss", "unbroken")


def test_mini_takes_muon_unless_adamw_is_meant(headroom, data):
    def takes_muon(*flags):
        done = train(headroom, *flags)
        return "with Muon" in done.stdout + done.stderr

    assert takes_muon("--dry-run")
    assert not takes_muon("--dry-run", "--beta2", 0.99)
    assert not takes_muon("--steps", 1, "--optimizer", "adamw")

    # Version 0.1 stored no optimizer, and used AdamW.
    stored = headroom.folder / "run/run.toml"
    settings = stored.read_text()
    assert 'optimizer = "adamw"' in settings
    for steps, flags in [(2, []), (3, ["--optimizer", "adamw"])]:
        stored.write_text(settings.replace('optimizer = "adamw"', ""))
        assert not takes_muon("--steps", steps, *flags)
    assert list(headroom.metrics("loss")) == [1, 2, 3]


def test_moved_data_resumes_and_other_data_is_refused(headroom, data):
    train(headroom, "--steps", 1)
    moved = data.rename(headroom.folder / "Fotos für später")
    assert "Resuming" in train(headroom, "--steps", 2, folder=f"{moved}/").stderr
    (moved / "red/3.png").rename(moved / "blue/33.png")
    assert "other data" in train(headroom, "--steps", 3, folder=moved, status=2).stderr


def encoded(path, kind):
    scene().save(path, kind)
    return path.read_bytes()


def test_litter_and_bad_images_change_nothing(headroom, data):
    train(headroom, "--steps", 3, out="clean")
    picture = (data / "red/0.png").read_bytes()
    litter = [".DS_Store", "red/._0.png", "__MACOSX/red/0.png", ".ipynb_checkpoints/0.png", "red/Thumbs.db"]
    files = dict.fromkeys([*litter, "red/.ipynb_checkpoints/0.png"], picture)
    files |= dict.fromkeys(["README", "red/README.md", "notes/a.txt"], b"BMW photos, mostly")
    bad = {
        "red/page.jpg": b"<html>",
        "red/empty.png": b"",
        "red/phone.HEIC": b"\0\0\0\x18ftypheic" + bytes(9),
    }
    for kind in ["jpeg", "png", "webp", "tiff", "bmp", "gif"]:
        whole = encoded(headroom.folder / "whole", kind)
        bad[f"blue/cut.{kind}"] = whole[: len(whole) * 3 // 4]
    for name, contents in (files | bad).items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(contents)

    messages = train(headroom, "--steps", 3).stderr
    assert [messages.count(name) for name in bad] == [1] * len(bad)
    assert messages.count("warning") == len(bad)
    assert f"{len(bad)} skipped" in messages
    assert "heif-convert" in messages
    assert headroom.metrics("loss") == pytest.approx(headroom.metrics("loss", "clean"), rel=1e-3)
    assert len(classify(headroom, "data", status=2)) == 30

    for number in range(3):
        (data / f"green/{number}.png").write_bytes(picture[:60] + bytes(len(picture) - 60))
    assert "too many" in train(headroom, out="many", status=2).stderr


def test_a_large_set_finds_its_bad_images_as_it_goes(headroom):
    data = headroom.folder / "data"
    for part in ["train", "val"]:
        write_classes(data / part, EVEN)
        for number in range(2):  # every other file is checked at the start
            (data / f"{part}/red/{number}.png").write_bytes(b"\x89PNG")
    os.truncate(data / "train/blue/1.png", 100 << 20)
    messages = train(headroom, "--steps", 6).stderr
    assert "2 skipped" in messages
    assert messages.count("warning: skipping") == 4
    assert "in all: 4" in messages
    assert sum(row["images"] for row in scores(headroom)["validation"]["classes"]) == 28
    for number in range(2):
        (data / f"val/red/{number}.png").unlink()
    clean = json.loads(train(headroom, "--eval-only").stdout)
    assert headroom.metrics("val_loss")[clean["step"]] == pytest.approx(clean["val_loss"], rel=0.005)


def test_a_header_that_claims_billions_of_pixels(headroom, data):
    train(headroom, "--steps", 1)
    files = {kind: bytearray(encoded(data / "whole", kind)) for kind in ["jpeg", "png", "bmp", "gif", "tiff"]}
    struct.pack_into(">HH", files["jpeg"], files["jpeg"].index(b"\xff\xc0") + 5, 60000, 60000)
    struct.pack_into(">II", files["png"], 16, 60000, 60000)
    struct.pack_into(">I", files["png"], 29, zlib.crc32(files["png"][12:29]))
    struct.pack_into("<II", files["bmp"], 18, 60000, 60000)
    struct.pack_into("<HH", files["gif"], 6, 60000, 60000)
    for tag in [256, 257, 278]:  # width, height and rows in a strip
        struct.pack_into("<I", files["tiff"], files["tiff"].index(struct.pack("<HHI", tag, 4, 1)) + 8, 60000)
    for kind, contents in files.items():
        (headroom.folder / kind).write_bytes(contents)
    assert headroom.run("vit-classify", "run", *files, status=2).stderr.count("claims 60000 x 60000") == 5


def test_rare_classes_are_shown_learnt_and_scored(headroom):
    write_classes(headroom.folder / "data/train", {"blue": 100, "green": 2, "red": 1})
    write_classes(headroom.folder / "data/val", dict.fromkeys(COLOURS, 4))
    assert "red (1), green (2), blue (100)" in train(headroom, "--steps", 40).stderr
    assert scores(headroom)["validation"]["macro_f1"] == 1


def test_the_split_is_stratified_and_keeps_a_lone_image(headroom):
    write_classes(headroom.folder / "data", {"blue": 100, "green": 2, "red": 1})
    assert "no validation image shows red" in train(headroom, "--steps", 1).stderr
    assert [row["images"] for row in scores(headroom)["validation"]["classes"]] == [10, 1, 0]


def test_a_class_may_be_called_train(headroom, data):
    (data / "red").rename(data / "train")
    assert "blue (9), green (9), train (9)" in train(headroom, "--dry-run").stderr


def test_labels_follow_the_training_names(headroom):
    write_classes(headroom.folder / "data/train", EVEN)
    write_classes(headroom.folder / "data/val", {"green": 3, "red": 3})
    shutil.copytree(headroom.folder / "data/val/red", headroom.folder / "data/val/scarlet")
    messages = train(headroom, "--steps", 60).stderr
    assert "validation images of scarlet" in messages
    assert "no validation image shows blue" in messages
    guesses = [row["guessed"] for row in scores(headroom)["validation"]["classes"]]
    assert guesses == [{}, {"green": 3}, {"red": 3}]


@pytest.mark.parametrize(
    ("names", "batch", "test", "prefix"),
    [
        ("batches.meta.txt", "data_batch_1", "test_batch", b""),
        ("fine_label_names.txt", "train", "test", b"\7"),
    ],
)
def test_cifar_records_are_read_like_their_pictures(headroom, data, names, batch, test, prefix):
    records = b""
    for path in sorted(data.glob("*/*")):
        picture = Image.open(path).resize((32, 32))
        picture.save(path)
        label = list(COLOURS).index(path.parent.name)
        records += prefix + bytes([label]) + np.array(picture).transpose(2, 0, 1).tobytes()
    cifar = headroom.folder / "cifar"
    cifar.mkdir()
    (cifar / names).write_bytes(b"blue\r\ngreen\r\nred\r\n\r\n")
    for name in [batch, test]:
        (cifar / f"{name}.bin").write_bytes(records)
    train(headroom, "--steps", 4, out="pictures")
    assert "30 to test" in train(headroom, "--steps", 4, folder="cifar").stderr
    assert headroom.metrics("loss") == pytest.approx(headroom.metrics("loss", "pictures"), rel=1e-4)
    (cifar / f"{batch}.bin").write_bytes(records[:-1])
    assert "cut short" in train(headroom, folder="cifar", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere"], "there is no folder nowhere"),
        (["text.txt"], "is a file"),
        (["data/red"], "no class folder"),
        (["data", "--layers", 2], "need --from-scratch"),
        (["data", "--from-scratch", "--freeze", "all"], "needs a pretrained model"),
        (["data", "--from-scratch", "--freeze", 9], "from 0 to 4"),
        (["data", "--from-scratch", "--image-size", 30], "try 32"),
        (["data", "--from-scratch", "--heads", 3], "cannot be divided"),
        (["data", "--from-scratch", "--model", "B/2"], "outside 4 to 32"),
        (["data", "--model", "S/8"], "no weights for S/8"),
    ],
)
def test_bad_settings_are_refused(headroom, data, arguments, words):
    assert words in headroom.run("vit-train", *arguments, status=2).stderr
    assert not (headroom.folder / "runs").exists()


def test_a_model_of_another_kind_is_refused(headroom, data):
    assert (
        'model_type = "gpt2"' in headroom.run("vit-train", "data", "--model", headroom.model, status=2).stderr
    )
