"""Masks on the frames that are not keyframes, warped by flow from the keyframe before and, in a file, the one after."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from maskstream_core.engine.keyframes.flow import LEAST_SIDE, Flow
from maskstream_core.engine.masks import settings
from maskstream_core.geometry import sampled
from maskstream_core.mask_batch import SIDE, MaskBatch, share_of
from maskstream_core.types import ObjectId


def warp_onward(masks: MaskBatch[ObjectId], flow: Flow) -> MaskBatch[ObjectId]:
    """With no later keyframe to say where each object went, all share the whole frame's flow."""
    if flow.origins is None or not masks:
        return masks
    places, limits = flow.places(), np.array(flow.origins.shape[1::-1] * 2)
    pixel = np.array([-1, -1, 1, 1])
    spans = np.array(
        [cv2.boundingRect(cv2.inRange(places, box[:2], box[2:])) for box in masks.regions + pixel / limits]
    )
    masks, spans = masks.where(spans[:, 2] > 0), spans[spans[:, 2] > 0]
    spans = (np.hstack([spans[:, :2], spans[:, :2] + spans[:, 2:]]) + pixel).clip(0, limits)
    return MaskBatch.of(masks.ids, spans / limits, masks.warp(places[y0:y1, x0:x1] for x0, y0, x1, y1 in spans))


def warp_between(
    old: MaskBatch[ObjectId], new: MaskBatch[ObjectId] | None, pictures: Sequence[np.ndarray], pixels: int
) -> Iterator[MaskBatch[ObjectId]]:
    """The masks on each of the grey `pictures` but the first and the last, on which `old` and `new` lie.

    Flow is found on crops of about `pixels` that travel and grow with each object, so a small, fast one is followed as
    well as a large one. After a cut there is no `new`.
    """
    ends = [old] if new is None else [old, new]
    ids = sorted({id for masks in ends for id in masks.ids})
    paths, sizes = _paths(ids, ends, pictures[0].shape, len(pictures), pixels)
    sides = [_Side.of(masks, ids, pictures[end], paths[end], sizes) for masks, end in zip(ends, (0, -1), strict=False)]
    for step in range(1, len(pictures) - 1):
        crops = [sampled(pictures[step], box, size) for box, size in zip(paths[step], sizes, strict=True)]
        flows = [[Flow.between(*pair) for pair in zip(side.crops, crops, strict=True)] for side in sides]
        warped = [side.warp(own) for side, own in zip(sides, flows, strict=True)]
        if len(sides) == 1:
            yield MaskBatch.of(ids, paths[step], warped[0])
        else:
            share = _share_of_the_first(flows[0], flows[1], progress=step / (len(pictures) - 1))
            logits = _blended(warped[0], warped[1], share, sides[0].present, sides[1].present)
            yield MaskBatch.of(ids, paths[step], logits)


@dataclass(frozen=True)
class _Side:
    """One of the two keyframes, for N objects."""

    masks: MaskBatch[ObjectId]
    present: np.ndarray
    """(N,) which of them have one of `masks`."""
    boxes: np.ndarray
    crops: list[np.ndarray]

    @classmethod
    def of(
        cls,
        masks: MaskBatch[ObjectId],
        ids: list[ObjectId],
        picture: np.ndarray,
        boxes: np.ndarray,
        sizes: list[tuple[int, int]],
    ) -> "_Side":
        crops = [sampled(picture, box, size) for box, size in zip(boxes, sizes, strict=True)]
        return cls(
            masks.take(ids).clipped(settings.WARP_LOGIT), np.array([id in masks for id in ids], bool), boxes, crops
        )

    def warp(self, flows: Sequence[Flow]) -> np.ndarray:
        """(N, SIDE, SIDE) logits, zero for an object that is not present."""
        warped = self.masks.warp(flows[row].places(self.boxes[row]) for row in np.flatnonzero(self.present).tolist())
        if self.present.all():
            return warped
        logits = np.zeros((len(flows), SIDE, SIDE), np.int8)
        logits[self.present] = warped
        return logits


def _share_of_the_first(first: Sequence[Flow], second: Sequence[Flow], progress: float) -> np.ndarray:
    """(N, SIDE, SIDE). A pixel believes the keyframe that is nearer, and whose flow matches it better."""
    shares = np.empty((len(first), SIDE, SIDE), np.float32)
    for share, *flows in zip(shares, first, second, strict=True):
        doubt, other_doubt = (np.square(flow.mismatch() + settings.MISMATCH_FLOOR) for flow in flows)
        cv2.resize(other_doubt / (other_doubt + doubt * (progress / (1 - progress))), (SIDE, SIDE), share)
    return shares


def _blended(old: np.ndarray, new: np.ndarray, share: np.ndarray, had: np.ndarray, has: np.ndarray) -> np.ndarray:
    logits = np.subtract(old, new, dtype=np.float32)
    logits *= share
    logits += new
    # An object that comes or goes between keyframes is shown whole or not at all.
    lone = np.flatnonzero(had != has)
    own, say = old[lone] + new[lone], np.where(had[lone, None, None], share[lone], 1 - share[lone])
    shown = (say * (own > 0)).mean((1, 2)) > settings.LONE_SHARE * share_of(own > 0)
    logits[lone] = own * shown[:, None, None]
    return logits


def _paths(
    ids: list[ObjectId], ends: Sequence[MaskBatch[ObjectId]], shape: tuple[int, ...], steps: int, pixels: int
) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """(steps, N, 4) boxes on a straight line from each object's first mask to its last, and each one's crop size."""
    limits, (first, last) = np.array(shape[::-1]), (ends[0].boxes, ends[-1].boxes)
    corners = np.reshape([[side[id] for id in ids] for side in (last | first, first | last)], (2, -1, 2, 2)) * limits
    centres, sizes = corners.mean(2), corners[:, :, 1] - corners[:, :, 0]
    growth = np.sqrt(sizes[1].prod(1) / sizes[0].prod(1)).clip(1 / settings.PATH_GROWTH, settings.PATH_GROWTH)[:, None]
    size = np.maximum(sizes[0], sizes[1] / growth)
    on_both = [len(ends) == 2 and id in first and id in last for id in ids]
    margin = np.where(on_both, settings.PATH_MARGIN, settings.LONE_PATH_MARGIN) * np.sqrt(size.prod(1))
    size = size + margin[:, None] + settings.PATH_PIXELS
    progress = np.linspace(0, 1, steps)[:, None, None]
    middles, halves = centres[0] + progress * (centres[1] - centres[0]), size * growth**progress / 2
    cropped = np.maximum(size * np.minimum(np.sqrt(pixels / size.prod(1)), 1)[:, None], LEAST_SIDE).round().astype(int)
    boxes = np.concatenate([middles - halves, middles + halves], -1) / np.tile(limits, 2)
    return boxes, [(height, width) for width, height in cropped.tolist()]
