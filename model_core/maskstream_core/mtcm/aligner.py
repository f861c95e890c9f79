"""The Aligner: frame by frame, it ties each instance's token to its past and to the sentence."""

from itertools import pairwise

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from maskstream_core.mtcm.layers import Attention, Words, feed_forward


def hungarian_order(tokens: Tensor) -> Tensor:
    """For (T, N, C) tokens in any order, the (T, N) indexes that keep each instance in its place of the first frame."""
    directions = nn.functional.normalize(tokens.detach().float(), dim=-1).cpu()
    order = [torch.arange(tokens.shape[1])]
    for previous, current in pairwise(directions):
        _, matched = linear_sum_assignment((previous[order[-1]] @ current.T).numpy(), maximize=True)
        order.append(torch.from_numpy(matched))
    return torch.stack(order).to(tokens.device)


class AlignerBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.referring_attention = Attention(width, heads)
        self.text_attention = Attention(width, heads)
        self.feed_forward = feed_forward(width)

    def forward(self, x: Tensor, previous: Tensor, tokens: Tensor, present: Tensor, words: Words) -> Tensor:
        x = x + self.referring_attention(previous, tokens, present)
        x = x + self.text_attention(x, *words)
        return x + self.feed_forward(x)


class Aligner(nn.Module):
    def __init__(self, width: int, heads: int, blocks: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(AlignerBlock(width, heads) for _ in range(blocks))

    def forward(self, tokens: Tensor, present: Tensor, words: Words) -> Tensor:
        """Align (B, T, N, C) ordered tokens, of which (B, T, N) are `present`."""
        aligned = tokens[:, :0]
        for time in range(tokens.shape[1]):
            aligned = self.step(aligned, tokens[:, time], present[:, : time + 1], words)
        return aligned

    def step(self, aligned: Tensor, tokens: Tensor, present: Tensor, words: Words) -> Tensor:
        """Extend the (B, T, N, C) output so far by one frame's (B, N, C) tokens. `present` covers all T + 1 frames."""
        # An instance is referred to by its last output. One that has none yet stands in for itself.
        previous = tokens
        for time in range(aligned.shape[1]):
            previous = torch.where(present[:, time, :, None], aligned[:, time], previous)
        x = tokens
        for block in self.blocks:
            x = block(x, previous, tokens, present[:, -1], words)
        return torch.cat([aligned, x[:, None]], 1)
