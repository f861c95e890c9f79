"""Choosing among SAM's candidate masks, for a box, for a caller's points, or for a memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from maskstream_core.engine.prompting import settings
from maskstream_core.geometry import areas, hull, paired_overlaps, relative, within
from maskstream_core.interfaces import Prediction
from maskstream_core.mask_batch import MaskBatch, bounds_of, crop_around, share_of
from maskstream_core.minqvis.gate import softmax


class Source(NamedTuple):
    """Where a mask came from."""

    prediction: Prediction
    quality: float
    used_memory: bool


@dataclass(frozen=True)
class Predicted[Id: int]:
    masks: MaskBatch[Id] = field(default_factory=MaskBatch.empty)
    sources: Mapping[Id, Source] = field(default_factory=dict)

    def __or__(self, other: "Predicted[Id]") -> "Predicted[Id]":
        return Predicted(self.masks | other.masks, {**self.sources, **other.sources})


def best_for_boxes[Id: int](
    predictions: Mapping[Id, Prediction], boxes: Mapping[Id, np.ndarray], expected: MaskBatch[Id] | None = None
) -> Predicted[Id]:
    """What best fits the box and the `expected` mask, which keeps masks from jumping."""
    if not predictions:
        return Predicted()
    candidates = _Candidates(predictions)
    fit = paired_overlaps(candidates.bounds(), np.array([boxes[id] for id in predictions])[:, None])
    merits = candidates.quality + fit + candidates.iou(expected)
    merits[:, 0] += settings.PLAIN_BONUS
    return candidates.blend(merits)


def best_for_memories[Id: int](predictions: Mapping[Id, Prediction], expected: MaskBatch[Id]) -> Predicted[Id]:
    """What memory is surest of. An object that is not there gets no mask."""
    present = {
        id: own for id, own in predictions.items() if own.presence > 0 and own.quality.max() >= settings.MEMORY_QUALITY
    }
    if not present:
        return Predicted()
    candidates = _Candidates(present)
    return candidates.blend(candidates.quality + settings.MEMORY_AGREEMENT * candidates.iou(expected), used_memory=True)


def best_for_points[Id: int](
    id: Id, prediction: Prediction, points: tuple[tuple[float, float, bool], ...]
) -> Predicted[Id]:
    """What obeys the most points. A part and its whole must not be blended, so one candidate is taken alone."""
    masks = prediction.logits > 0
    places = relative(prediction.window, np.array([point[:2] * 2 for point in points]))[:, :2]
    columns, rows = np.clip(places * masks.shape[:0:-1], 0, np.array(masks.shape[:0:-1]) - 1).astype(int).T
    covered = masks[:, rows, columns] & ((places >= 0) & (places <= 1)).all(1)
    obeyed = (covered == [inside for _, _, inside in points]).sum(1)
    sizes = share_of(masks) * areas(prediction.window)
    by_size = np.where(sizes < settings.BACKGROUND_AREA, settings.WHOLE_BONUS * np.log(sizes + 1e-12), -1)
    best = [int(np.where(sizes > 0, prediction.quality + obeyed + by_size, -np.inf).argmax())]
    alone = _Candidates({id: replace(prediction, logits=prediction.logits[best], quality=prediction.quality[best])})
    return alone.blend(alone.quality)


def averaged[Id: int](plain: Predicted[Id], steadied: Predicted[Id]) -> Predicted[Id]:
    """`plain`, with each mask that `steadied` also has replaced by the mean of the two."""
    first, second = plain.masks.take(steadied.masks.ids), steadied.masks
    regions = hull(np.array([first.regions, second.regions]))
    masks = MaskBatch.of(first.ids, regions, first.sample(regions) / 2 + second.sample(regions) / 2)
    quality = {id: (plain.sources[id].quality + steadied.sources[id].quality) / 2 for id in masks.ids}
    return plain | Predicted(masks, {id: Source(plain.sources[id].prediction, quality[id], True) for id in masks.ids})


class _Candidates[Id: int]:
    """K candidates for each of N objects, as one array."""

    def __init__(self, predictions: Mapping[Id, Prediction]) -> None:
        self._predictions = predictions
        each = predictions.values()
        self._regions, self._logits = crop_around([own.logits for own in each], (own.window for own in each))
        self._masks = self._logits > 0
        self.quality = np.array([own.quality for own in predictions.values()])

    def bounds(self) -> np.ndarray:
        """(N, K, 4)"""
        return within(self._regions[:, None], bounds_of(self._masks))

    def iou(self, expected: MaskBatch[Id] | None) -> np.ndarray:
        """(N, K) with each object's expected mask, or 0 if it has none."""
        result = np.zeros(self.quality.shape)
        if expected:
            rows = [row for row, id in enumerate(self._predictions) if id in expected]
            expected, masks, regions = expected.take(self._predictions), self._masks[rows], self._regions[rows]
            common = share_of(masks & (expected.sample(regions) > 0)[:, None])
            result[rows] = common / (share_of(masks) + (expected.areas / areas(regions))[:, None] - common)
        return result

    def blend(self, merits: np.ndarray, used_memory: bool = False) -> Predicted[Id]:
        weights = softmax(merits / settings.BLEND_TEMPERATURE, 1).astype(np.float32)
        logits = np.einsum("nk,nkhw->nhw", weights, self._logits, dtype=np.float32)
        masks = MaskBatch.of(self._predictions, self._regions, logits)
        quality = dict(zip(self._predictions, (weights * self.quality).sum(1).tolist(), strict=True))
        return Predicted(masks, {id: Source(self._predictions[id], quality[id], used_memory) for id in masks.ids})
