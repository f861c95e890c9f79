"""What the Aligner and the Enhancer share."""

from typing import NamedTuple

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


class Words(NamedTuple):
    """The paper's S."""

    features: Tensor
    """(B, L, C)"""
    present: Tensor
    """(B, L), false for padding."""


def silent(layer: nn.Linear) -> nn.Linear:
    """Start a residual branch at zero, so that each stage of training begins where the last one ended."""
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Attention(nn.Module):
    """Multi-head attention on normalised inputs."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.key_and_value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.output = silent(nn.Linear(width, width))

    def forward(self, queries: Tensor, sources: Tensor, present: Tensor) -> Tensor:
        """(B, Q, C) queries attend to those of the (B, K, C) sources that are `present` (B, K)."""
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(queries), *self.key_and_value(sources).chunk(2, -1))
        )
        attended = scaled_dot_product_attention(query, key, value, present[:, None, None])
        return self.output(attended.transpose(1, 2).flatten(2))


def feed_forward(width: int) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), silent(nn.Linear(2 * width, width))
    )
