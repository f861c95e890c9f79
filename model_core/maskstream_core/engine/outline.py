"""Choosing among the outliner's readings of a box, of a caller's prompt, or of its memory."""

from dataclasses import dataclass

import cv2
import numpy as np

from maskstream_core.geometry import hull, overlaps, within
from maskstream_core.interfaces import Cue, Outlines
from maskstream_core.minqvis.gate import softmax
from maskstream_core.patches import CERTAIN, Patch, agreement, bounds_of

_DOUBT = 0.1
"""Readings whose merits differ by about this are blended, which clears away the speckle of each."""


@dataclass(frozen=True)
class Drawn:
    patch: Patch
    quality: float
    outlines: Outlines
    recalled: bool = False
    """Whether memory had a part in it."""


def detected(outlines: Outlines, box: np.ndarray, guess: Patch | None = None) -> Drawn | None:
    """The reading that best fits the box and the last keyframe's mask, which keeps masks from jumping."""
    bounds = np.array([within(outlines.box, bounds_of(logits)) for logits in outlines.logits])
    merits = outlines.quality + overlaps(bounds, box[None])[:, 0] + _agreements(outlines, guess)
    merits[0] += 0.05
    return _best(outlines, merits)


def recalled(outlines: Outlines, guess: Patch | None) -> Drawn | None:
    """The reading that memory is surest of, or None if the object is not there."""
    if outlines.presence <= 0 or outlines.quality.max() < 0.2:
        return None
    return _best(outlines, outlines.quality + 0.3 * _agreements(outlines, guess), recalled=True)


def blended(plain: Drawn, steadied: Drawn) -> Drawn:
    """The mean of two answers from one window, the second made with memory."""
    box, size = plain.outlines.box, plain.outlines.logits.shape[1:]
    patch = Patch.of((plain.patch.over(box, size) + steadied.patch.over(box, size)) / 2, box)
    return Drawn(patch, (plain.quality + steadied.quality) / 2, plain.outlines, recalled=True) if patch else plain


def pointed(outlines: Outlines, cue: Cue) -> Drawn | None:
    """The reading that obeys the points. One point may mean a part or the whole, and people mostly mean the whole."""
    if not cue.points and cue.box is not None:
        return detected(outlines, cue.box)
    places = np.array([[point[:2] for point in cue.points]], np.float32)
    inside = np.array([point[2] for point in cue.points])

    def merit(logits: np.ndarray) -> float:
        if not (patch := Patch.of(logits, outlines.box)):
            return -9.0
        size = 0.06 * np.log(patch.area) if patch.area < 0.6 else -1
        return float(((patch.at(places)[0] > 0) == inside).sum() + size)

    # A part and its whole must not be blended.
    return _best(outlines, 1000 * (outlines.quality + [merit(logits) for logits in outlines.logits]))


def solid(guess: Patch) -> np.ndarray:
    """The box of a flowed mask, without the shreds that flow leaves on the background."""
    core = cv2.morphologyEx((guess.cells > 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    pieces = cv2.connectedComponentsWithStats(core)[2][1:]
    if not len(pieces):
        return guess.bounds
    corners, sizes = np.hsplit(pieces[pieces[:, 4] >= pieces[:, 4].max() / 4, :4], 2)
    return within(guess.box, hull(np.hstack([corners, corners + sizes])) / (core.shape[::-1] * 2))


def _best(outlines: Outlines, merits: np.ndarray, recalled: bool = False) -> Drawn | None:
    weights = softmax(merits / _DOUBT, 0).astype(np.float32)
    patch = Patch.of(np.einsum("k,khw->hw", weights, outlines.logits.clip(-CERTAIN, CERTAIN)), outlines.box)
    return Drawn(patch, float(weights @ outlines.quality), outlines, recalled) if patch else None


def _agreements(outlines: Outlines, guess: Patch | None) -> np.ndarray:
    if guess is None:
        return np.zeros(len(outlines.logits))
    expected = guess.over(outlines.box, outlines.logits.shape[1:])
    return np.array([agreement(logits, expected) for logits in outlines.logits])
