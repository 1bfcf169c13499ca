"""Trains the encoder-decoder in PyTorch. It takes nmt-train's flags, and train.py runs it."""

import argparse
import math
from itertools import cycle
from pathlib import Path
from typing import Any

import torch

import peer_runtime
from nmt_peer_model import Seq2Seq
from nmt_workload import read_lines

Pair = tuple[list[int], list[int]]
START, END = 1, 2


def read_ids(text: Path, vocabulary: Path) -> list[list[int]]:
    ids = {token: number for number, token in enumerate(read_lines(vocabulary))}
    return [[ids.get(token, len(ids)) for token in line.split()] for line in read_lines(text)]


def bucket(pairs: list[Pair], tokens: int) -> list[list[Pair]]:
    """Batches of like lengths, which need the least padding. Each has `tokens` real target tokens."""
    batches: list[list[Pair]] = [[]]
    filled = 0
    for pair in sorted(pairs, key=lambda pair: (len(pair[1]), len(pair[0]) * (-1) ** len(pair[1]))):
        batches[-1].append(pair)
        filled += len(pair[1]) + 1
        if filled >= tokens * len(batches):
            batches.append([])
    return batches[:-1]


def to_tensors(pairs: list[Pair], varied: bool, device: str) -> tuple[dict[str, Any], int]:
    def padded(rows: list[list[int]]) -> Any:
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True).to(device)

    batch = {
        "source": padded([source for source, _ in pairs]),
        "target": padded([[START, *target] for _, target in pairs]),
        "labels": padded([[*target, END] for _, target in pairs]),
    }
    mask = None
    if varied:
        mask = torch.where(batch["source"] == 0, -math.inf, 0.0)[:, None, None]
        for tensor in [*batch.values(), mask]:  # so that one compilation serves every batch
            torch._dynamo.maybe_mark_dynamic(tensor, [0, tensor.dim() - 1])
    return batch | {"source_mask": mask}, sum(len(target) + 1 for _, target in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for kind, flags in {
        Path: "src tgt src-vocab tgt-vocab",
        str: "model out embeddings",
        int: "steps batch-size layers width heads ffn",
        float: "dropout attention-dropout ffn-dropout label-smoothing",
    }.items():
        for flag in flags.split():
            parser.add_argument(f"--{flag}", type=kind, required=True)
    options = peer_runtime.peer_options(parser)

    sources, targets = read_ids(options.src, options.src_vocab), read_ids(options.tgt, options.tgt_vocab)
    pairs = [(source, target) for source, target in zip(sources, targets, strict=True) if source and target]
    varied = len({(len(source), len(target)) for source, target in pairs}) > 1
    # Eight batches that span the lengths come round again, so that what is cached for a shape is used, as in
    # a long run. They are on the device beforehand.
    batches = bucket(pairs, options.batch_size)
    chosen = [batches[(2 * eighth + 1) * len(batches) // 16] for eighth in (3, 4, 0, 7, 2, 5, 1, 6)]
    tensors = [to_tensors(batch, varied, options.device) for batch in chosen]

    rows = len(read_lines(options.tgt_vocab)) + 1
    if options.peer.tuned:
        rows = math.ceil(rows / 64) * 64
    longest = max(len(side) for pair in pairs for side in pair) + 1
    peer_runtime.train(Seq2Seq(options, rows, longest), cycle(tensors), options)


if __name__ == "__main__":
    main()
