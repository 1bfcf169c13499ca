"""--optimizer muon takes the steps of torch.optim.Muon."""

import pytest
import torch
from transformers import AutoTokenizer, GPT2LMHeadModel

from oracle import error

TEXT = "The lamp was lit at six, and a cold wind rose from the sea.\nNo ship passed before dawn.\n"
STEPS, RATE, DECAY = 6, 2e-3, 0.5


def layers_matrices(model):
    return [p for p in model.transformer.h.parameters() if p.dim() == 2]


def flat(model):
    return torch.cat([p.detach().flatten() for p in layers_matrices(model)])


@pytest.mark.parametrize("way", [["--precision", "fp32"], ["--precision", "fp16"], ["--moments", "int8"]])
def test_updates(headroom, way):
    (headroom.folder / "short.txt").write_text(TEXT)
    flags = [
        "--optimizer",
        "muon",
        "--lr",
        RATE,
        "--weight-decay",
        DECAY,
        "--schedule",
        "constant",
        "--warmup",
        0,
    ]
    headroom.finetune(*flags, *way, "--steps", STEPS // 2, "--val-fraction", 0, text="short.txt")
    headroom.finetune("--steps", STEPS, text="short.txt")

    model = GPT2LMHeadModel.from_pretrained(headroom.model).eval()
    ids = AutoTokenizer.from_pretrained(headroom.model)(TEXT, return_tensors="pt").input_ids
    start = flat(model)
    groups = [
        {"params": [model.transformer.wte.weight, model.transformer.wpe.weight], "weight_decay": DECAY},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
    ]
    optimizers = [
        torch.optim.Muon(layers_matrices(model), lr=RATE, weight_decay=DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups, lr=RATE, betas=(0.9, 0.95)),
    ]
    losses = []
    for _ in range(STEPS):
        loss = model(ids, labels=ids).loss
        loss.backward()
        losses.append(loss.item())
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        for optimizer in optimizers:
            optimizer.step()
        model.zero_grad()

    # PyTorch orthogonalises in bf16, which magnifies the directions where the gradient is only rounding.
    ours = GPT2LMHeadModel.from_pretrained(headroom.folder / "run/model")
    assert error("change", flat(ours) - start, flat(model) - start) < 0.2
    assert error("losses", list(headroom.metrics("loss").values()), losses) < 5e-3
