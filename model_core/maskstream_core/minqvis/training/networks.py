"""The scorers as torch sees them, and what each is trained to do."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits


class Cases(NamedTuple):
    """Rows that are each judged by themselves."""

    rows: Tensor
    truths: Tensor


class Choices(NamedTuple):
    """Pairs, of which each side takes one or none."""

    rows: Tensor
    truths: Tensor
    """1 for a right pair, 0 for a wrong one, and 0.5 for one that may be either."""
    sides: Tensor
    """(R, 2) the numbers of each pair's two members, from 0."""


class Network(nn.Module):
    low: Tensor
    high: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        for name in ("low", "high", "mean", "spread"):
            self.register_buffer(name, torch.zeros(features))
        self.layers = nn.ModuleList(nn.Linear(*own) for own in pairwise([features, hidden, hidden // 2, 1]))

    def adapt(self, rows: Tensor) -> None:
        """To the range of the rows that it will learn from."""
        rows = rows[:: 1 + len(rows) // 100_000].float()
        self.low, self.high = rows.quantile(torch.tensor([0.001, 0.999]), 0).clone()
        self.mean, self.spread = rows.mean(0), rows.std(0).nan_to_num().clamp(min=0.05)

    def forward(self, rows: Tensor) -> Tensor:
        rows = (rows.float().clamp(self.low, self.high) - self.mean) / self.spread
        for layer in self.layers[:-1]:
            rows = layer(rows).relu()
        return self.layers[-1](rows)[:, 0]


class Fitting(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, examples: list[Cases] | list[Choices]) -> dict[str, Tensor]:
        odds, truths = (
            self.network(torch.cat([own.rows for own in examples])),
            torch.cat([own.truths for own in examples]),
        )
        if not (sides := [own.sides for own in examples if isinstance(own, Choices)]):
            return {"odds": binary_cross_entropy_with_logits(odds, truths)}
        ends = torch.stack([own.amax(0) + 1 for own in sides]).cumsum(0)
        groups = torch.cat([end - 1 - own for own, end in zip(sides, ends, strict=True)])
        losses = torch.stack([_choice_loss(odds, truths, side) for side in groups.T])
        return {"choice": losses.sum() / (truths == 1).sum().clamp(min=1)}


def _choice_loss(odds: Tensor, truths: Tensor, groups: Tensor) -> Tensor:
    """Cross-entropy of a softmax in each group, which has a further choice with odds of 0: none."""

    def total(values: Tensor) -> Tensor:
        return values.new_zeros(int(groups.max()) + 1).index_add(0, groups, values)

    raised, has_one = odds.clamp(-30, 30).exp(), total((truths == 1).float()) > 0
    right = torch.where(has_one, total(raised * (truths == 1)), 1 + total(raised * (truths > 0)))
    return ((1 + total(raised)).log() - right.log()).sum()
