"""Every detection of some classes on a keyframe, the doubtful ones too, at the frame's own resolution."""

from collections.abc import Collection, Iterator
from itertools import product

import cv2
import numpy as np

from maskstream_core.engine.redaction import settings
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Keyframe, Spot
from maskstream_core.engine.tracking.track import STRIDE
from maskstream_core.geometry import WHOLE, areas, at_edges, cut, distinct, fit, intersections, within
from maskstream_core.minqvis.gate import softmax


class Wholes:
    """The detector's passes over one keyframe."""

    def __init__(self, context: Context, keyframe: Keyframe, image: np.ndarray, *, in_tiles: bool) -> None:
        self._keyframe, self._labels, each = keyframe, context.models.segmenter.labels, []
        for view in (WHOLE, *(tiles(image.shape) if in_tiles else ())):
            pixels, view = cut(image, view)
            size = fit(pixels.shape[1] / pixels.shape[0], settings.VIEW_PIXELS, STRIDE)
            queries = context.models.segmenter.queries(brightened(pixels), size)
            is_piece = (at_edges(queries.boxes, settings.CUT_OFF) & ~at_edges(view)).any(1)
            each.append((within(view, queries.boxes), softmax(queries.logits, -1), is_piece))
            context.on_progress()
        self._boxes, self._probabilities, self._is_piece = map(np.concatenate, zip(*each, strict=True))

    def of(self, classes: Collection[str]) -> list[Spot]:
        """The tracked ones first, and then the surest."""
        probabilities = self._probabilities[:, :-1] * np.isin(self._labels, list(classes))
        scores, boxes = probabilities.sum(1), self._boxes
        counts = (scores > settings.DOUBTFUL) & (areas(boxes) > 0)
        entire = boxes[counts & ~self._is_piece]
        counts &= ~self._is_piece | (intersections(boxes, entire).max(1, initial=0) < 0.8 * areas(boxes))
        spots = [
            Spot(own.label, own.score, own.box, own.key) for own in self._keyframe.detections if own.label in classes
        ]
        for row in np.flatnonzero(counts)[np.argsort(-scores[counts], kind="stable")]:
            spots.append(Spot(self._labels[probabilities[row].argmax()], float(scores[row]), boxes[row]))
        kept = distinct(np.reshape([own.box for own in spots], (-1, 4)), settings.SAME_IOU)
        return [own for place, own in enumerate(spots) if place in kept or own.is_tracked]


def tiles(size: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Views of about `VIEW_PIXELS` each that cover a frame of this height and width. None if one would do."""
    if size[0] * size[1] <= settings.TILE_SLACK * settings.VIEW_PIXELS:
        return
    side, spans = settings.VIEW_PIXELS**0.5, []
    for length in size[1], size[0]:
        count = max(round((length / side - settings.TILE_OVERLAP) / (1 - settings.TILE_OVERLAP)), 1)
        share = 1 / (count - (count - 1) * settings.TILE_OVERLAP)
        spans.append([(start, start + share) for start in np.linspace(0, 1 - share, count)])
    for (left, right), (top, bottom) in product(*spans):
        yield np.array([left, top, right, bottom])


def brightened(image: np.ndarray) -> np.ndarray:
    highlights = max(float(np.percentile(image[::4, ::4].max(-1), 95)), 1)
    if highlights >= settings.DARK:
        return image
    gamma = min(np.log(highlights / 255) / np.log(settings.DARK / 255), settings.BRIGHTENING)
    gain = settings.DARK / (highlights / 255) ** (1 / gamma)
    return cv2.LUT(image, (gain * np.linspace(0, 1, 256) ** (1 / gamma)).clip(0, 255).astype(np.uint8))
