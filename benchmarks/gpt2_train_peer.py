"""Fine-tunes GPT-2 with transformers. It takes gpt2-finetune's flags, and train.py runs it."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

import peer_runtime
from gpt2_peer_model import load_model, load_tokenizer


def make_batches(options: argparse.Namespace) -> Iterator[tuple[dict[str, Any], int]]:
    """All on the device beforehand, so that the peer never waits for data."""
    shape = (options.steps, options.batch_size, options.context)
    count = options.steps * options.batch_size * options.context
    with options.text.open(encoding="utf-8") as file:
        text = file.read(min(5 * count, 1_000_000))  # more would only add to the peak memory
    ids = torch.tensor(load_tokenizer(options.model)(text, verbose=False).input_ids)
    batches = ids[torch.arange(count) % len(ids)].view(shape).to(options.device)
    return (({"input_ids": batch, "labels": batch, "use_cache": False}, batch.numel()) for batch in batches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--from-scratch", action="store_true")
    for flag in ["--model", "--out"]:
        parser.add_argument(flag, required=True)
    for flag in ["--steps", "--batch-size", "--context"]:
        parser.add_argument(flag, type=int, required=True)
    options = peer_runtime.peer_options(parser)

    batches = make_batches(options)
    model = load_model(options.model, options.peer, torch.float32, options.from_scratch)
    model.loss_type = "ForCausalLM"  # its default, but reached through a warning that splits a compiled graph
    if options.peer.tuned and options.device == "cuda":
        model.resize_token_embeddings(pad_to_multiple_of=128, mean_resizing=False)  # 50,257 becomes 50,304
    peer_runtime.train(model, batches, options)


if __name__ == "__main__":
    main()
