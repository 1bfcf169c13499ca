"""Trains transformer-mini in PyTorch with the published Multi30k recipe, until it reaches a BLEU score.

After each epoch the clock stops, and the mean of the last five epochs' weights is written over those of a
model that nmt-train made. So nmt-translate decodes for both contenders. time_to_bleu.py runs it.
"""

import argparse
import json
import random
import time
from collections import deque
from pathlib import Path
from typing import Any

import sentencepiece
import torch
from safetensors.torch import save_file

import peer_runtime
from nmt_peer_model import Seq2Seq
from nmt_train_peer import END, Pair, bucket, to_tensors
from nmt_workload import read_lines
from time_to_bleu import score

RATE, WARMUP, BATCH, AVERAGED, MOST_EPOCHS = 5e-3, 2000, 4096, 5, 60
HEADROOM_NAMES = {
    "source.": "embedding.",
    "_norm.": ".ln_f.",
    "attention.norm.": "ln_1.",
    "attention.from_x.": "attn.c_attn.",
    "attention.out.": "attn.c_proj.",
    "cross.norm.": "ln_cross.",
    "cross.from_x.": "cross.q_attn.",
    "cross.from_memory.": "cross.c_attn.",
    "cross.out.": "cross.c_proj.",
    "mlp.0.": "ln_2.",
    "mlp.1.": "mlp.c_fc.",
    "mlp.4.": "mlp.c_proj.",
}


def weights_of(model: Any) -> dict[str, Any]:
    weights = {}
    for name, value in model.named_parameters():
        for theirs, ours in HEADROOM_NAMES.items():
            name = name.replace(theirs, ours)
        weights[name] = value.detach().clone()
    return weights


def read_pairs(data: Path, model: Path, source_end: bool) -> tuple[list[Pair], int]:
    """Also returns the vocabulary's size."""
    subwords = sentencepiece.SentencePieceProcessor(str(model / "source.spm"))
    ids = {piece: number for number, piece in enumerate(read_lines(model / "source.vocab"))}

    def read(name: str) -> list[list[int]]:
        lines = subwords.encode(read_lines(data / name), out_type=str)
        return [[ids.get(piece, len(ids)) for piece in line] for line in lines]

    sources = [source + [END] * source_end for source in read("train.en")]
    return list(zip(sources, read("train.de"), strict=True)), len(ids) + 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("bin", "data", "model"):
        parser.add_argument(f"--{flag}", type=Path, required=True)
    parser.add_argument("--bleu", type=float, required=True)
    options = peer_runtime.peer_options(parser)
    config = json.loads((options.model / "config.json").read_text())
    pairs, vocabulary = read_pairs(options.data, options.model, config["add_source_eos"])
    recipe = {"dropout": 0.3, "attention_dropout": 0, "ffn_dropout": 0, "label_smoothing": 0.1}
    sizes = argparse.Namespace(**config, **recipe, layers=config["encoder_layers"], embeddings="shared")
    model = Seq2Seq(sizes, vocabulary, 1024).to(options.device)
    optimizer = torch.optim.Adam(model.parameters(), RATE, (0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda done: min((done + 1) / WARMUP, (WARMUP / (done + 1)) ** 0.5)
    )
    precision = options.peer.precision
    recent: deque[dict[str, Any]] = deque(maxlen=AVERAGED)
    draw, seconds = random.Random(0), 0.0
    for _ in range(MOST_EPOCHS):
        draw.shuffle(pairs)
        batches = [to_tensors(batch, True, options.device)[0] for batch in bucket(pairs, BATCH)]
        draw.shuffle(batches)
        start = time.perf_counter()
        for batch in batches:
            with torch.autocast(options.device, peer_runtime.TYPES[precision], enabled=precision != "fp32"):
                loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        loss.item()  # waits for a GPU
        seconds += time.perf_counter() - start
        recent.append(weights_of(model))
        mean = {name: torch.stack([each[name] for each in recent]).mean(0) for name in recent[0]}
        save_file(mean, options.model / "model.safetensors")
        bleu = score(options.bin, options.model, options.data)
        print(json.dumps({"updates": schedule.last_epoch, "seconds": seconds, "bleu": bleu}), flush=True)
        if bleu >= options.bleu:
            return


if __name__ == "__main__":
    main()
