"""Teaching the embedding head by VPCL."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from maskstream_core.minqvis.gate import candidates
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.losses import vpcl_loss
from maskstream_core.minqvis.training.footage import Footage, Sample
from maskstream_core.minqvis.training.owners import owners

_KEYFRAMES = 8
_SCALE = 10
"""On cosines. With the paper's 1, the head tells real people apart less well than no head does."""


class Sightings(NamedTuple):
    """The best query for each object on each of a scene's keyframes."""

    features: Tensor
    """(T, Q, D)"""
    matches: Tensor


def sightings(footage: Footage, labels: Sequence[str]) -> Sightings:
    features, matches = [], []
    for sample, truth in zip(footage.samples, footage.truths, strict=True):
        found = candidates(sample.queries, ())[0]
        shown = owners(found, footage, truth, labels)
        is_best = shown.are_real() == 1
        features.append(torch.from_numpy(found.embeddings[is_best]).half())
        matches.append(torch.from_numpy(shown.objects[is_best]))
    return Sightings(pad_sequence(features, True), pad_sequence(matches, True, -1))


def some(whole: Sightings, random: np.random.Generator) -> Sightings:
    chosen = torch.from_numpy(np.sort(random.permutation(len(whole.matches))[:_KEYFRAMES]))
    return Sightings(whole.features[chosen].float(), whole.matches[chosen])


class Contrast(nn.Module):
    def __init__(self, head: TrackingHead) -> None:
        super().__init__()
        self.head = head

    def forward(self, clips: list[Sightings]) -> dict[str, Tensor]:
        losses = [
            vpcl_loss(features.new_zeros(*matches.shape, 2), self.head.embedding(features), matches, 0, _SCALE)
            for features, matches in clips
        ]
        return {"vpcl": torch.stack(losses).mean()}


@torch.no_grad()
def through(head: TrackingHead, samples: Sequence[Sample]) -> list[Sample]:
    """As the detector would have given them with that head."""
    result, device = [], next(head.parameters()).device
    for own in samples:
        embeddings = head.embedding(torch.from_numpy(own.queries.embeddings).to(device, torch.float32))
        result.append(own._replace(queries=replace(own.queries, embeddings=embeddings.half().cpu().numpy())))
    return result
