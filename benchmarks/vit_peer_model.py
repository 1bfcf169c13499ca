"""A ViT written for speed in PyTorch, with each short cut that Headroom's takes."""

from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional


class Output(NamedTuple):
    loss: Any


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int, last: bool, drop_path: float) -> None:
        super().__init__()
        self.heads, self.last, self.keep = heads, last, 1 - drop_path
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.plain_attention = False

    def add(self, x: Any, branch: Any) -> Any:
        if self.keep == 1:
            return x + branch
        return x + branch * branch.new_empty(len(x), 1, 1).bernoulli_(self.keep).div_(self.keep)

    def attend(self, q: Any, k: Any, v: Any) -> Any:
        if self.plain_attention:
            return (q * q.shape[-1] ** -0.5 @ k.mT).softmax(-1) @ v
        return functional.scaled_dot_product_attention(q, k, v)

    def forward(self, x: Any) -> Any:
        q, k, v = (
            part.transpose(1, 2)
            for part in self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1)).unbind(2)
        )
        if self.last:  # only the class token is read afterwards
            x, q = x[:, :1], q[:, :, :1]
        x = self.add(x, self.out(self.attend(q, k, v).transpose(1, 2).flatten(2)))
        return self.add(x, self.mlp(self.norm2(x)))


class Vit(nn.Module):  # type: ignore[misc]
    def __init__(self, config: Any, drop_path: float) -> None:
        super().__init__()
        width, layers = config.hidden_size, config.num_hidden_layers
        self.patch, self.grid = config.patch_size, config.image_size // config.patch_size
        self.projection = nn.Linear(3 * self.patch**2, width)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.positions = nn.Parameter(0.02 * torch.randn(1, self.grid**2 + 1, width))
        rates = torch.linspace(0, drop_path, layers).tolist()
        self.blocks = nn.Sequential(
            *(Block(width, config.num_attention_heads, i + 1 == layers, rate) for i, rate in enumerate(rates))
        )
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, config.num_labels)

    def forward(self, pixel_values: Any, labels: Any) -> Output:
        cells = pixel_values.view(-1, 3, self.grid, self.patch, self.grid, self.patch)
        x = self.projection(cells.permute(0, 2, 4, 1, 3, 5).flatten(3).flatten(1, 2))
        x = torch.cat([self.class_token.expand(len(x), -1, -1), x], 1) + self.positions
        logits = self.head(self.norm(self.blocks(x)[:, 0]))
        return Output(functional.cross_entropy(logits, labels, label_smoothing=0.1))
