"""100 updates in 16 bits follow PyTorch's mixed precision. On a GPU the model has the sizes of 124M."""

from pydoc_data.topics import topics

import pytest
import torch
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

from commands import DEVICE

STEPS, WARMUP, RATE, BATCH = 100, 20, 1e-4, 2


def random_bits(seed, *counters):
    """As runtime/random.h, so that PyTorch is given the windows in Headroom's order."""

    def scramble(x):
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
            x %= 2**64
            x = (x ^ (x >> shift)) * factor
        return x

    for counter in counters:
        seed = scramble(scramble(seed + 0x9E3779B97F4A7C15) + counter)
    return seed


def first_epoch_window(index):
    """Of 256 windows, with seed 1."""
    key = random_bits(1, 1, 0)
    for turn in range(6):
        high, low = divmod(index, 16)
        index = 16 * low + (high ^ random_bits(key, turn, low)) % 16
    return index


def pytorch_losses(model, windows, dtype):
    matrices = [p for p in model.parameters() if p.dim() == 2]
    groups = [
        {"params": matrices},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=RATE, betas=(0.9, 0.95), weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / (WARMUP + 1), (STEPS - step) / (STEPS // 5 + 1))
    )
    scaler = torch.amp.GradScaler(DEVICE, init_scale=2**14, enabled=dtype == torch.float16)
    for step in range(STEPS):
        ids = windows[[first_epoch_window(step * BATCH + i) for i in range(BATCH)]]
        # Many CPUs only emulate 16 bits, slowly, so there the oracle stays in fp32.
        with torch.autocast(DEVICE, dtype, enabled=DEVICE != "cpu"):
            logits = model(ids[:, :-1]).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), ids[:, 1:].flatten())
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        schedule.step()
        yield loss.item()


@pytest.mark.parametrize("precision", ["bf16"] if DEVICE == "cpu" else ["bf16", "fp16"])
def test_a_hundred_updates(headroom, precision):
    if DEVICE != "cpu" and precision == "bf16" and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this card has no bf16")
    tokenizer = AutoTokenizer.from_pretrained(headroom.model)
    config = GPT2Config.from_pretrained(headroom.model) if DEVICE == "cpu" else GPT2Config()
    torch.manual_seed(0)
    model = GPT2LMHeadModel(config).eval()
    headroom.model = headroom.folder / "start"
    model.save_pretrained(headroom.model)
    tokenizer.save_pretrained(headroom.model)

    # Python's own manual is real prose that every machine has. Each of its bytes is a token.
    context = config.n_positions
    text = "".join(topics.values()).encode("ascii", "ignore").decode()[: 256 * context] + "\n"
    (headroom.folder / "manual.txt").write_text(text)
    windows = torch.tensor(tokenizer(text).input_ids).unfold(0, context + 1, context).to(DEVICE)
    flags = ["--steps", STEPS, "--warmup", WARMUP, "--lr", RATE, "--batch-size", BATCH, "--val-fraction", 0]
    headroom.finetune(*flags, "--precision", precision, text="manual.txt")

    dtype = {"bf16": torch.bfloat16, "fp16": torch.float16}[precision]
    expected = torch.tensor(list(pytorch_losses(model.to(DEVICE), windows, dtype)))
    losses = torch.tensor(list(headroom.metrics("loss").values()))
    worst = (losses / expected - 1).abs().max()
    print(
        f"{precision}: from {losses[0]:.3f} to {losses[-1]:.3f}, PyTorch to {expected[-1]:.3f}; worst {worst:.3%}"
    )
    assert losses[-1] < 0.8 * losses[0]
    assert worst < 0.01
