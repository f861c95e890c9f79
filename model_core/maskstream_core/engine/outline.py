"""One object's mask on a keyframe: from its box, from a caller's prompt, or carried over from the keyframe before."""

import cv2
import numpy as np

from maskstream_core.geometry import cut, grown, hull, overlaps, within
from maskstream_core.interfaces import Cue, Outlines
from maskstream_core.patches import Patch, agreement


def carrying(guess: Patch) -> Cue:
    """Ask again for the object whose mask flow has brought here.

    Flow leaves shreds of a mask on the background, and a box around those takes in more background each time. The mask
    itself is no help as a prior, since SAM copies its smears.
    """
    solid = cv2.morphologyEx((guess.cells > 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    pieces, box = cv2.connectedComponentsWithStats(solid)[2][1:], guess.bounds
    if len(pieces):
        corners, sizes = np.hsplit(pieces[pieces[:, 4] >= pieces[:, 4].max() / 4, :4], 2)
        box = within(guess.box, hull(np.c_[corners, corners + sizes]) / np.tile(solid.shape[::-1], 2))
    return Cue(np.clip(grown(box, 0.04), 0, 1))


def detected(outlines: Outlines, box: np.ndarray, guess: Patch | None) -> Patch | None:
    """The reading that best fits the box and the last keyframe's mask, which keeps masks from jumping."""
    merit = outlines.quality + 0.05 * (np.arange(len(outlines.quality)) == 0)
    if guess is not None:
        merit = merit + _agreements(outlines, guess)
    patches = [Patch.of(logits, outlines.box) for logits in outlines.logits]
    fits = [0.0 if patch is None else overlaps(patch.bounds[None], box[None])[0, 0] for patch in patches]
    return patches[int(np.argmax(merit + fits))]


def pointed(outlines: Outlines, cue: Cue) -> Patch | None:
    """The reading that obeys the points. One point may mean a part or the whole, and people mostly mean the whole."""
    if not cue.points and cue.box is not None:
        return detected(outlines, cue.box, None)
    places = np.array([[point[:2] for point in cue.points]], np.float32)
    inside = np.array([point[2] for point in cue.points])
    best, best_merit = None, -np.inf
    for logits, quality in zip(outlines.logits, outlines.quality, strict=True):
        if patch := Patch.of(logits, outlines.box):
            size = 0.06 * np.log(patch.area) if patch.area < 0.6 else -1
            merit = ((patch.at(places)[0] > 0) == inside).sum() + quality + size
            best, best_merit = (patch, merit) if merit > best_merit else (best, best_merit)
    return best


def carried(outlines: Outlines, guess: Patch, image: np.ndarray, known: np.ndarray) -> Patch | None:
    """The reading that continues `guess`, or None if the object is gone. `known` is its `colours` from before."""
    best, best_merit = None, 0.0
    for logits, quality, fit in zip(outlines.logits, outlines.quality, _agreements(outlines, guess), strict=True):
        if fit > 0.2 and (patch := Patch.of(logits, outlines.box)):
            likeness = float(np.sqrt(colours(image, patch) * known.astype(np.float32)).sum())
            merit = 0.7 * fit + quality + 3 * likeness
            best, best_merit = (patch, merit) if likeness > 0.6 and merit > best_merit else (best, best_merit)
    return best


def colours(image: np.ndarray, patch: Patch) -> np.ndarray:
    """The colour histogram under a mask, summing to 1."""
    pixels, box = cut(image, patch.box)
    size = min(pixels.shape[0], 64), min(pixels.shape[1], 64)
    pixels = cv2.resize(pixels, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    counts = cv2.calcHist([pixels], [0, 1, 2], (patch.over(box, size) > 0).view(np.uint8), [6] * 3, [0, 256] * 3)
    return (counts.ravel() / max(counts.sum(), 1)).astype(np.float16)


def _agreements(outlines: Outlines, guess: Patch) -> np.ndarray:
    expected = guess.over(outlines.box, outlines.logits.shape[1:])
    return np.array([agreement(logits, expected) for logits in outlines.logits])
