"""GPT-2 computes what transformers computes. Run with -s to see the errors."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from transformers import AutoTokenizer, GPT2LMHeadModel

from commands import BIN, DEVICE
from oracle import error

TEXT = "The lamp was lit at six, and a cold wind rose from the sea.\nNo ship passed before dawn.\n"


@pytest.fixture(params=["tiny", pytest.param("pretrained", marks=pytest.mark.hub)])
def folder(request, headroom):
    if request.param == "pretrained":
        files = ["config.json", "merges.txt", "model.safetensors", "tokenizer*.json", "vocab.json"]
        headroom.model = Path(snapshot_download("openai-community/gpt2", allow_patterns=files))
    (headroom.folder / "short.txt").write_text(TEXT)
    return headroom.model


def load(folder):
    model = GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32).eval()
    return model, AutoTokenizer.from_pretrained(folder)


def first_gradient(headroom, model, *flags):
    """With no momentum, the first moment is the gradient."""
    headroom.finetune("--steps", 1, "--beta1", 0, "--val-fraction", 0, *flags, text="short.txt")
    moments = load_file(headroom.checkpoints()[-1] / "optimizer.safetensors")
    pieces = []
    for name, _ in model.transformer.named_parameters():
        moment = moments[f"{name}.moment1"]
        pieces.append((moment.T if name.startswith("h.") and moment.dim() == 2 else moment).flatten())
    return torch.cat(pieces)


def expected_gradient(model, tokenizer, text=TEXT):
    ids = tokenizer(text, return_tensors="pt").input_ids
    loss = model(ids, labels=ids).loss
    loss.backward()
    return loss.item(), torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


def test_logits(folder, headroom):
    model, tokenizer = load(folder)
    expected = model(tokenizer(TEXT, return_tensors="pt").input_ids).logits.detach().flatten()
    command = [BIN.parent / "tests/gpt2_logits", folder, DEVICE, TEXT]
    output = subprocess.run(command, env=headroom.environment, capture_output=True, check=True).stdout
    assert error("logits", torch.frombuffer(bytearray(output), dtype=torch.float32), expected) < 1e-4


@pytest.mark.parametrize("kernels", ["auto", "reference"])
def test_loss_and_gradient(folder, headroom, kernels):
    model, tokenizer = load(folder)
    loss, gradient = expected_gradient(model, tokenizer)
    ours = first_gradient(headroom, model, "--precision", "fp32", "--clip", 0, "--kernels", kernels)
    assert error("loss", headroom.metrics("loss")[1], loss) < 1e-4
    assert error("gradient", ours, gradient) < 1e-4


@pytest.mark.parametrize(("precision", "tolerance"), [("bf16", 3e-2), ("fp16", 4e-3)])
def test_gradient_in_16_bits(headroom, precision, tolerance):
    (headroom.folder / "short.txt").write_text(TEXT)
    model, tokenizer = load(headroom.model)
    ours = first_gradient(headroom, model, "--precision", precision, "--clip", 0)
    assert error("gradient", ours, expected_gradient(model, tokenizer)[1]) < tolerance


@pytest.mark.skipif(DEVICE != "cpu", reason="only a CPU has integer products")
def test_default_precisions_are_as_close_as_autocast(folder, headroom):
    model, tokenizer = load(folder)
    text = (Path(__file__).parents[2] / "LICENSE").read_text()[: model.config.n_positions - 2].strip() + "\n"
    (headroom.folder / "short.txt").write_text(text)
    with torch.autocast("cpu", torch.bfloat16):
        autocast = expected_gradient(model, tokenizer, text)[1]
    exact = expected_gradient(load(folder)[0].double(), tokenizer, text)[1]
    errors = {}
    for precision in ["int16", "bf16", "int8"]:
        shutil.rmtree(headroom.folder / "run", ignore_errors=True)
        ours = first_gradient(headroom, model, "--precision", precision, "--clip", 0)
        errors[precision] = error(precision, ours, exact)
    assert 5 * errors["int16"] < errors["bf16"] < error("autocast", autocast, exact)
    assert errors["bf16"] < errors["int8"] < 0.2


def test_ten_updates_and_the_exported_model(folder, headroom):
    flags = ["--steps", 10, "--precision", "fp32", "--lr", 2e-5, "--warmup", 2, "--weight-decay", 0.5]
    headroom.finetune(*flags, "--val-fraction", 0, text="short.txt")
    model, tokenizer = load(folder)
    ids = tokenizer(TEXT, return_tensors="pt").input_ids
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == dim], "weight_decay": decay}
        for dim, decay in [(2, 0.5), (1, 0)]
    ]
    optimizer = torch.optim.AdamW(groups, lr=2e-5, betas=(0.9, 0.95))
    factors = [1 / 3, 2 / 3, 1, 1, 1, 1, 1, 1, 2 / 3, 1 / 3, 0]
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factors.__getitem__)
    losses = []
    for _ in range(10):
        losses.append(expected_gradient(model, tokenizer)[0])
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    assert error("losses", list(headroom.metrics("loss").values()), losses) < 1e-4

    exported, exported_tokenizer = load(headroom.folder / "run/model")
    assert exported_tokenizer(TEXT).input_ids == ids[0].tolist()
    assert error("exported", exported(ids).logits.detach(), model(ids).logits.detach()) < 1e-4
    # In a process of its own, since transformers gives each warning once.
    script = (
        "import sys, transformers as t; t.logging.disable_progress_bar(); "
        "t.AutoTokenizer.from_pretrained(sys.argv[1]); t.AutoModelForCausalLM.from_pretrained(sys.argv[1])"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script, headroom.folder / "run/model"], capture_output=True
    )
    assert (loaded.returncode, loaded.stderr) == (0, b"")


def test_validation_loss_is_the_mean_over_the_tail(headroom):
    model, tokenizer = load(headroom.model)
    ids = tokenizer((headroom.folder / "text.txt").read_text() + "\n", return_tensors="pt").input_ids[0]
    tail = ids[-(len(ids) // 10) - 1 :]
    logits = torch.cat([model(window[None]).logits[0] for window in tail[:-1].split(40)]).detach()
    headroom.finetune("--eval-only", "--context", 40, "--precision", "fp32")
    assert (
        error("loss", headroom.metrics("val_loss")[0], torch.nn.functional.cross_entropy(logits, tail[1:]))
        < 1e-5
    )


@pytest.mark.parametrize("penalty", [1.0, 1.3])
def test_greedy_text(folder, headroom, penalty):
    model, tokenizer = load(folder)
    prompt = tokenizer("The lamp was lit", return_tensors="pt")
    ids = model.generate(**prompt, max_new_tokens=50, do_sample=False, repetition_penalty=penalty)[0]
    flags = ["--length", 50, "--temperature", 0, "--repetition-penalty", penalty]
    expected = tokenizer.decode(ids, skip_special_tokens=True)
    assert headroom.generate("--prompt", "The lamp was lit", *flags) == expected.replace("\r", "\n") + "\n"


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sharded_16_bit_weights(headroom, dtype):
    (headroom.folder / "short.txt").write_text(TEXT)
    model, tokenizer = load(headroom.model)
    headroom.model = shutil.copytree(
        headroom.model, headroom.folder / "shards", ignore=lambda *_: ["model.safetensors"]
    )
    model.to(dtype).save_pretrained(headroom.model, max_shard_size="60KB")
    assert len(list(headroom.model.glob("*.safetensors"))) > 2
    headroom.finetune("--steps", 1, "--precision", "fp32", text="short.txt")
    assert error("loss", headroom.metrics("loss")[1], expected_gradient(model.float(), tokenizer)[0]) < 1e-5
