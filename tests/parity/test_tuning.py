"""LoRA and frozen layers, against PEFT and transformers."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file

import toy_language as toy
from oracle import error
from pictures import COLOURS, train, write_classes

peft = pytest.importorskip("peft")

TEXT = "The lamp was lit at six, and a cold wind rose from the sea.\n"
EXACT = ["--precision", "fp32", "--val-fraction", 0]


def changed(before, after):
    before, after = (load_file(folder / "model.safetensors") for folder in [before, after])
    assert before.keys() == after.keys()
    return {name for name in before if not torch.equal(before[name], after[name])}


def adapted(kind, model, **options):
    """The base that the adapter names, with the adapter."""
    base = json.loads((model / "adapter/adapter_config.json").read_text())["base_model_name_or_path"]
    return peft.PeftModel.from_pretrained(kind.from_pretrained(base), model / "adapter", **options).eval()


@pytest.mark.parametrize("recompute", ["none", "all"])
def test_gpt2_learns_what_peft_would_and_exports_it_both_ways(headroom, recompute):
    (headroom.folder / "short.txt").write_text(TEXT)
    flags = [*EXACT, "--lora", 4, "--lora-alpha", 6, "--lr", 0.01, "--clip", 0, "--beta1", 0]
    headroom.finetune(*flags, "--steps", 5, "--recompute", recompute, text="short.txt")
    model = headroom.folder / "run/model"
    ids = transformers.AutoTokenizer.from_pretrained(model)(TEXT, return_tensors="pt").input_ids
    kind = transformers.GPT2LMHeadModel
    theirs = adapted(kind, model, is_trainable=True)
    expected = theirs(ids, labels=ids)
    assert (
        error("merged", kind.from_pretrained(model).eval()(ids).logits.detach(), expected.logits.detach())
        < 1e-5
    )
    assert len(changed(headroom.model, model)) == 8

    # With no momentum, the next update's first moments are its gradient.
    headroom.finetune("--steps", 6, "--recompute", recompute, text="short.txt")
    assert headroom.metrics("loss")[6] == pytest.approx(expected.loss.item(), rel=1e-5)
    assert headroom.metrics("loss")[6] < headroom.metrics("loss")[1] - 0.1
    expected.loss.backward()
    moments = load_file(headroom.checkpoints()[-1] / "optimizer.safetensors")
    learnt = {name: tensor for name, tensor in theirs.named_parameters() if tensor.requires_grad}
    assert len(learnt) == 16
    for name, tensor in learnt.items():
        module, factor = name.removeprefix("base_model.model.transformer.").split(".lora_")
        ours = moments[f"{module}.weight.lora_{'down' if factor[0] == 'A' else 'up'}.moment1"]
        assert error(name, ours, tensor.grad) < 1e-4


def test_vit_exports_its_adapters_and_head(headroom):
    write_classes(headroom.folder / "data", dict.fromkeys(COLOURS, 10))
    train(headroom, "--steps", 1, out="start")
    flags = ["--model", "start", "--lora", 2, "--freeze", 1, "--lr", 0.003, "--steps", 30]
    headroom.run("vit-train", "data", *flags, "--out", "run")
    model = headroom.folder / "run/model"
    kind = transformers.ViTForImageClassification
    pixels = torch.randn(2, 3, 16, 16, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = adapted(kind, model)(pixel_values=pixels).logits
        assert error("merged", kind.from_pretrained(model).eval()(pixels).logits, expected) < 1e-5
    names = changed(headroom.folder / "start/model", model)
    assert len(names) == 8
    assert all(".layer.1." in name or name.startswith("classifier") for name in names)


def test_gpt2s_frozen_layers_stay_and_the_others_learn_the_same(headroom):
    flags = [*EXACT, "--steps", 1, "--clip", 0, "--recompute", "all"]
    headroom.finetune(*flags, out="whole")
    headroom.finetune(*flags, "--freeze", 1)
    names = changed(headroom.model, headroom.folder / "run/model")
    assert len(names) == 14
    assert all(name.startswith(("transformer.h.1.", "transformer.ln_f")) for name in names)
    ours, whole = (
        load_file(headroom.checkpoints(out)[-1] / "optimizer.safetensors") for out in ["run", "whole"]
    )
    assert len(ours) == 28
    assert all(error(name, moment, whole[name]) < 1e-4 for name, moment in ours.items())


@pytest.mark.parametrize(
    ("flags", "count", "starts"),
    [
        (["--lora", 4], 22, ("encoder.", "decoder.")),
        (["--freeze", 3], 24, ("decoder.1", "decoder.ln", "output")),
    ],
)
def test_a_translator_is_tuned_in_part_and_averaged(nmt, toy_run, flags, count, starts):
    ctranslate2 = pytest.importorskip("ctranslate2")
    # The same language, read the other way round.
    sources = toy.sentences(1000, 7)
    (nmt.folder / "new.aa").write_text(toy.as_text(sources))
    (nmt.folder / "new.bb").write_text(toy.as_text(line.upper() for line in sources))
    command = ["nmt-train", "--src", "new.aa", "--tgt", "new.bb", "--model", toy_run, "--out", "run", *flags]
    done = nmt.run(*command, "--steps", 60, "--eval-every", 20, "--best-by", "loss", "--precision", "fp32")
    assert "mean of 5 sets" in done.stderr
    model = nmt.folder / "run/model"
    names = changed(toy_run / "model", model)
    assert len(names) == count
    assert all(name.startswith(starts) for name in names)
    kept = json.loads((model / "headroom.json").read_text())["validation"]["loss"]
    assert kept < nmt.metrics("val_loss")[0] - 0.1
    assert json.loads(nmt.run(*command, "--eval-only").stdout)["val_loss"] == pytest.approx(kept, rel=1e-4)

    search = ["--beam", 1, "--precision", "fp32", "--scores"]
    score, text = nmt.run("nmt-translate", "run", *search, stdin=sources[0]).stdout.split(" ||| ")
    theirs = ctranslate2.Translator(str(model)).score_batch([sources[0].split()], [text.split()])[0]
    assert float(score) == pytest.approx(sum(theirs.log_probs), abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--lora", 8, "--from-scratch"], "--lora needs a pretrained model"),
        (["--lora-alpha", 8], "needs --lora"),
        (["--lora", 8, "--freeze", "all"], "leaves no layer"),
        (["--freeze", 3], "from 0 to 2"),
    ],
)
def test_bad_settings_are_refused(headroom, flags, words):
    assert words in headroom.finetune(*flags, status=2).stderr
