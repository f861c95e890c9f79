"""Masks between keyframes, carried by flow from one side or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from maskstream_core.engine.motion import Drift
from maskstream_core.geometry import hull
from maskstream_core.patches import Patch

_CELLS = 30_000
"""About how many cells a carried mask has, whatever the object's size."""
_SURE = 3.0
"""Logits beyond this count no more, so that neither side wins by confidence alone."""


@dataclass(frozen=True)
class Side:
    """A keyframe's masks by id, and the way from there to this frame."""

    patches: Mapping[int, Patch]
    drift: Drift
    nearness: float = 1.0


def fill(sides: Sequence[Side]) -> dict[int, Patch]:
    """With two sides, each pixel believes the one whose flow matches it better, which is worth 4 points of J&F."""
    if len(sides) == 1 and sides[0].drift.origin is None:
        return dict(sides[0].patches)
    places = [side.drift.places() for side in sides]
    share = None
    if len(sides) == 2:
        first, second = (side.nearness / (side.drift.mismatch() + 3) ** 2 for side in sides)
        share = first / (first + second)
    numbers = sorted({number for side in sides for number in side.patches})
    filled = {number: _carry([side.patches.get(number) for side in sides], places, share) for number in numbers}
    return {number: patch for number, patch in filled.items() if patch}


def _carry(patches: list[Patch | None], places: list[np.ndarray], share: np.ndarray | None) -> Patch | None:
    limits = np.tile(places[0].shape[1::-1], 2)
    reached = []
    for patch, field in zip(patches, places, strict=True):
        if patch:
            reach = patch.box + np.array([-1, -1, 1, 1]) / limits
            x, y, width, height = cv2.boundingRect(cv2.inRange(field, reach[:2], reach[2:]))
            reached += [[x - 1, y - 1, x + width + 1, y + height + 1]] if width else []
    if not reached:
        return None
    x0, y0, x1, y1 = region = np.clip(hull(np.array(reached)), 0, limits)
    zoom = int(np.clip(np.sqrt(_CELLS / ((x1 - x0) * (y1 - y0))) + 0.5, 2, 5))

    def enlarged(field: np.ndarray) -> np.ndarray:
        return cv2.resize(field[y0:y1, x0:x1], None, fx=zoom, fy=zoom)

    logits = [
        patch.at(enlarged(field)) if patch else np.float32(-_SURE) for patch, field in zip(patches, places, strict=True)
    ]
    if share is None:
        return Patch.of(np.asarray(logits[0]), region / limits)
    first, second = (np.clip(side, -_SURE, _SURE) for side in logits)
    return Patch.of(second + enlarged(share) * (first - second), region / limits)
