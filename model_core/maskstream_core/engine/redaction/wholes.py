"""Every detection of some classes on a keyframe, the doubtful ones too, at the frame's own resolution."""

from collections.abc import Collection

import numpy as np

from maskstream_core.engine.redaction import settings
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.pictures import brightened
from maskstream_core.engine.tracking.keyframe import Detection, Keyframe, Spot
from maskstream_core.engine.tracking.track import STRIDE
from maskstream_core.geometry import WHOLE, areas, at_edges, cut, distinct, fit, shares_in, within
from maskstream_core.minqvis.gate import softmax


def as_spot(detection: Detection) -> Spot:
    return Spot(detection.label, detection.score, detection.box, detection.key)


class Wholes:
    """The detector's passes over one keyframe."""

    def __init__(self, context: Context, keyframe: Keyframe, image: np.ndarray) -> None:
        self._context, self._keyframe, self._image = context, keyframe, image
        self._labels, self._passes = context.models.segmenter.labels, [self._detect(WHOLE)]

    def look_into(self, views: np.ndarray) -> None:
        self._passes += map(self._detect, views)

    def of(self, classes: Collection[str]) -> list[Spot]:
        """The tracked ones first, and then the surest."""
        boxes, probabilities, is_piece = map(np.concatenate, zip(*self._passes, strict=True))
        probabilities = probabilities[:, :-1] * np.isin(self._labels, list(classes))
        scores = probabilities.sum(1)
        counts = (scores > settings.DOUBTFUL) & (areas(boxes) > 0)
        entire = boxes[counts & ~is_piece]
        counts &= ~is_piece | (shares_in(boxes, entire).max(1, initial=0) < settings.HIDDEN_SHARE)
        spots = [as_spot(own) for own in self._keyframe.detections if own.label in classes]
        for row in np.flatnonzero(counts)[np.argsort(-scores[counts], kind="stable")]:
            spots.append(Spot(self._labels[probabilities[row].argmax()], float(scores[row]), boxes[row]))
        kept = distinct(np.reshape([own.box for own in spots], (-1, 4)), settings.SAME_IOU)
        return [own for place, own in enumerate(spots) if place in kept or own.is_tracked]

    def _detect(self, view: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Boxes, their classes' probabilities, and whether the view cuts each off."""
        pixels, view = cut(self._image, view)
        size = fit(pixels.shape[1] / pixels.shape[0], settings.VIEW_PIXELS, STRIDE)
        queries = self._context.models.segmenter.queries(brightened(pixels), size)
        self._context.on_progress()
        is_piece = (at_edges(queries.boxes, settings.CUT_OFF) & ~at_edges(view)).any(1)
        return within(view, queries.boxes), softmax(queries.logits, -1), is_piece
