"""The paper's module-wise training: base head, then Aligner, then Enhancer, each with the earlier frozen."""

from collections.abc import Callable, Iterable
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence

from maskstream_core.language.reader import TAGS
from maskstream_core.mtcm.layers import Words
from maskstream_core.mtcm.model import MTCM, PAPER, PARTS, Part, Shape
from maskstream_core.mtcm.tokens import TOKEN_WIDTH
from maskstream_core.mtcm.training.windows import Example
from maskstream_core.training.plan import Recipe, Schedule, Stage

_GROUP = 32
_SAMPLED_STEPS = 2


def _padded(tensors: Iterable[Tensor]) -> Tensor:
    return pad_sequence(list(tensors), batch_first=True)


class Choosing(nn.Module):
    """The loss of the choice that the parts up to `last` make."""

    def __init__(self, model: MTCM, last: Part) -> None:
        super().__init__()
        self.model, self.last = model, last

    def forward(self, examples: list[Example]) -> dict[str, Tensor]:
        # Windows with about as many tracks go together, which halves the padding.
        examples = sorted(examples, key=lambda example: len(example.window.targets))
        losses = [self._losses(examples[start : start + _GROUP]) for start in range(0, len(examples), _GROUP)]
        return {"choice": torch.cat(losses).mean()}

    def _losses(self, examples: list[Example]) -> Tensor:
        windows, sentences = zip(*examples, strict=True)
        tokens, present, judged, targets = (_padded(part) for part in zip(*windows, strict=True))
        features = _padded(sentences).float()
        words = Words(features, features.any(-1))
        shown = present
        if self.last == "base":
            # It judges each step alone, and a window's steps are much alike, so a few teach as much at half the cost.
            lots = torch.rand_like(judged[:, :1], dtype=torch.float) * judged.any(1, keepdim=True)
            shown = judged = judged & (lots >= lots.topk(_SAMPLED_STEPS).values[..., -1:])
        logits = self.model(
            tokens[..., : self.model.token_width].float().transpose(1, 2), shown.transpose(1, 2), words, last=self.last
        )
        steps = judged.sum(-1)
        pooled = (logits.transpose(1, 2) * judged).sum(-1) / steps.clamp(min=1)
        # A track seen for longer has more masks to get right.
        weights = (steps > 0) * ~targets.isnan() * (0.5 + present.float().mean(-1))
        losses = binary_cross_entropy_with_logits(pooled, targets.nan_to_num(), weights, reduction="none")
        return losses.sum(1) / weights.sum(1).clamp(min=1).sqrt()


class MtcmRecipe(Recipe):
    """The keys that both of MTCM's recipes have."""

    shape: Shape | Literal["paper"] = Shape()
    summaries: bool = True
    """Whether each token also sums up its whole track. Without, the Aligner and the Enhancer must."""
    base: Schedule
    aligner: Schedule
    enhancer: Schedule

    def new_model(self, text_width: int) -> MTCM:
        return MTCM(TOKEN_WIDTH, text_width + TAGS, PAPER if self.shape == "paper" else self.shape, self.summaries)

    def stages(self, model: MTCM, draw: Callable[[np.random.Generator], Example]) -> list[Stage]:
        return [Stage(part, Choosing(model, part), getattr(model, part), draw, getattr(self, part)) for part in PARTS]
