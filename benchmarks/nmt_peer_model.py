"""Headroom's encoder-decoder in plain PyTorch, written for speed: joined projections and few masks."""

import argparse
import math
from typing import Any, NamedTuple

import torch
from torch.nn import functional


class Output(NamedTuple):
    loss: Any


def attend(q: Any, k: Any, v: Any, mask: Any, causal: bool, dropout: float) -> Any:
    """Each of q, k and v is [sentences, heads, tokens, head width]. `mask` is added to the scores."""
    if q.is_cuda:
        return functional.scaled_dot_product_attention(q, k, v, mask, dropout, causal)
    # For short sentences on a CPU, this is twice as fast in bf16 as SDPA in either type, and as fast in fp32.
    if causal:
        mask = torch.full((q.size(2), q.size(2)), -math.inf).triu(1)
    scores = (q * q.size(3) ** -0.5) @ k.transpose(2, 3)
    if mask is not None:
        scores = scores + mask.to(scores.dtype)
    return functional.dropout(scores.softmax(3), dropout) @ v


class Attention(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, sizes: argparse.Namespace, cross: bool) -> None:
        super().__init__()
        self.sizes = sizes
        self.norm = torch.nn.LayerNorm(sizes.width, 1e-3)
        self.from_x = torch.nn.Linear(sizes.width, (1 if cross else 3) * sizes.width)
        self.from_memory = torch.nn.Linear(sizes.width, 2 * sizes.width) if cross else None
        self.out = torch.nn.Linear(sizes.width, sizes.width)

    def heads(self, x: Any) -> Any:
        head_width = self.sizes.width // self.sizes.heads
        return [part.transpose(1, 2) for part in x.unflatten(2, (-1, self.sizes.heads, head_width)).unbind(2)]

    def forward(self, x: Any, mask: Any = None, memory: Any = None, causal: bool = False) -> Any:
        parts = self.heads(self.from_x(self.norm(x)))
        if self.from_memory is not None:
            parts += self.heads(self.from_memory(memory))
        q, k, v = parts
        mixed = attend(q, k, v, mask, causal, self.sizes.attention_dropout)
        return x + functional.dropout(self.out(mixed.transpose(1, 2).flatten(2)), self.sizes.dropout)


class Layer(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, sizes: argparse.Namespace, decodes: bool) -> None:
        super().__init__()
        self.attention = Attention(sizes, cross=False)
        self.cross = Attention(sizes, cross=True) if decodes else None
        self.mlp = torch.nn.Sequential(
            torch.nn.LayerNorm(sizes.width, 1e-3),
            torch.nn.Linear(sizes.width, sizes.ffn),
            torch.nn.ReLU(),
            torch.nn.Dropout(sizes.ffn_dropout),
            torch.nn.Linear(sizes.ffn, sizes.width),
            torch.nn.Dropout(sizes.dropout),
        )

    def forward(self, x: Any, source_mask: Any, memory: Any = None) -> Any:
        if self.cross is None:
            x = self.attention(x, source_mask)
        else:
            x = self.cross(self.attention(x, causal=True), source_mask, memory)
        return x + self.mlp(x)


class Seq2Seq(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, sizes: argparse.Namespace, vocabulary: int, longest: int) -> None:
        super().__init__()
        self.sizes = sizes
        self.source, self.target = (torch.nn.Embedding(vocabulary, sizes.width) for _ in range(2))
        self.output = torch.nn.Linear(sizes.width, vocabulary)
        for table in (self.source, self.target):
            torch.nn.init.normal_(table.weight, std=sizes.width**-0.5)
        if sizes.embeddings == "shared":
            self.output.weight = self.target.weight = self.source.weight
        self.encoder = torch.nn.ModuleList(Layer(sizes, decodes=False) for _ in range(sizes.layers))
        self.decoder = torch.nn.ModuleList(Layer(sizes, decodes=True) for _ in range(sizes.layers))
        self.encoder_norm, self.decoder_norm = (torch.nn.LayerNorm(sizes.width, 1e-3) for _ in range(2))
        angles = torch.arange(1.0, longest + 1).outer(torch.logspace(0, -4, sizes.width // 2))
        self.register_buffer("sinusoids", torch.cat([angles.sin(), angles.cos()], 1))

    def embed(self, table: Any, ids: Any) -> Any:
        x = table(ids) * self.sizes.width**0.5 + self.sinusoids[: ids.size(1)]
        return functional.dropout(x, self.sizes.dropout)

    def forward(self, source: Any, target: Any, labels: Any, source_mask: Any) -> Output:
        """Padding is id 0. The target's needs no mask, as only padding comes after it."""
        x = self.embed(self.source, source)
        for layer in self.encoder:
            x = layer(x, source_mask)
        memory = self.encoder_norm(x)
        x = self.embed(self.target, target)
        for layer in self.decoder:
            x = layer(x, source_mask, memory)
        logits = self.output(self.decoder_norm(x)).flatten(0, 1)
        smoothing = self.sizes.label_smoothing
        return Output(
            loss=functional.cross_entropy(logits, labels.flatten(), ignore_index=0, label_smoothing=smoothing)
        )
