"""One object's mask on a keyframe: from its box, from a caller's prompt, or carried over from the keyframe before."""

import cv2
import numpy as np

from maskstream_core.geometry import cut, grown, overlaps
from maskstream_core.interfaces import Cue, Outlines
from maskstream_core.patches import Patch, agreement


def carrying(guess: Patch) -> Cue:
    """Ask again for the object whose mask flow has brought here."""
    return Cue(np.clip(grown(guess.bounds, 0.02), 0, 1), prior=guess)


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
    agreements = _agreements(outlines, guess)
    best = int(np.argmax(agreements + 0.5 * outlines.quality))
    patch = Patch.of(outlines.logits[best], outlines.box)
    if patch is None or agreements[best] < 0.3:
        return None
    return patch if float(np.sqrt(colours(image, patch) * known.astype(np.float32)).sum()) > 0.6 else None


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
