"""Masks between keyframes, carried by flow from one side or both."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from maskstream_core.engine.motion import Drift
from maskstream_core.geometry import WHOLE, hull, relative, within
from maskstream_core.patches import Patch

Masks = Mapping[int, Patch]
"""By id."""

_CELLS = 30_000
"""About how many cells a carried mask has, whatever the object's size."""
_SURE = 3.0
"""Logits beyond this count no more, so that neither side wins by confidence alone."""


def flowed(masks: Masks, drift: Drift) -> dict[int, Patch]:
    """A keyframe's masks on the frame that `drift` has reached."""
    if drift.origin is None or not masks:
        return dict(masks)
    places = drift.places()
    return {number: moved for number, patch in masks.items() if (moved := _warp([(patch, places)]))}


@dataclass(frozen=True)
class Bridge:
    """The masks on two keyframes, and how to get those between them."""

    old: Masks
    new: Masks
    slipped: frozenset[int]
    """The objects that flow lost on the way. Small, fast ones are lost in the flow of their background."""

    @classmethod
    def of(cls, old: Masks, new: Masks, guesses: Masks) -> "Bridge":
        """`guesses` is `old`, flowed to the new keyframe."""
        both = old.keys() & new.keys()
        return cls(old, new, frozenset(n for n in both if n not in guesses or guesses[n].likeness(new[n]) < 0.25))

    def at(self, forward: Drift, backward: Drift, progress: float) -> dict[int, Patch]:
        """Each pixel believes the side whose flow matches it better, which is worth 4 points of J&F over time alone."""
        first, second = (1 - progress) / (forward.mismatch() + 3) ** 2, progress / (backward.mismatch() + 3) ** 2
        share = first / (first + second)
        places = forward.places(), backward.places()
        filled = {}
        for number in sorted(self.old.keys() | self.new.keys()):
            old, new = self.old.get(number), self.new.get(number)
            if old and new and number in self.slipped:
                patch = _slide(old, new, progress)
            elif old and new:
                patch = _warp([(old, places[0]), (new, places[1])], share)
            elif old:
                patch = _if_trusted(_warp([(old, places[0])]), share)
            elif new:
                patch = _if_trusted(_warp([(new, places[1])]), 1 - share)
            if patch:
                filled[number] = patch
        return filled


def _slide(old: Patch, new: Patch, progress: float) -> Patch | None:
    """The nearer keyframe's mask, moved in a straight line."""
    nearer, path = old if progress <= 0.5 else new, (1 - progress) * old.bounds + progress * new.bounds
    return Patch(within(path, relative(nearer.bounds, nearer.box)), nearer.cells)


def _if_trusted(patch: Patch | None, trust: np.ndarray) -> Patch | None:
    """An object that comes or goes between keyframes is shown whole or not at all."""
    under = trust[patch.over(WHOLE, trust.shape) > 0] if patch else trust[:0]
    return patch if under.size and under.mean() > 0.45 else None


def _warp(sides: list[tuple[Patch, np.ndarray]], share: np.ndarray | None = None) -> Patch | None:
    """Each side is a mask and, for every pixel, its place there. `share` is the first side's weight."""
    limits = np.tile(sides[0][1].shape[1::-1], 2)
    reached = []
    for patch, places in sides:
        reach = patch.box + np.array([-1, -1, 1, 1]) / limits
        x, y, width, height = cv2.boundingRect(cv2.inRange(places, reach[:2], reach[2:]))
        reached += [[x - 1, y - 1, x + width + 1, y + height + 1]] if width else []
    if not reached:
        return None
    x0, y0, x1, y1 = region = np.clip(hull(np.array(reached)), 0, limits)
    zoom = int(np.clip(np.sqrt(_CELLS / ((x1 - x0) * (y1 - y0))) + 0.5, 2, 5))

    def enlarged(field: np.ndarray) -> np.ndarray:
        return cv2.resize(field[y0:y1, x0:x1], None, fx=zoom, fy=zoom)

    logits = [patch.at(enlarged(places)) for patch, places in sides]
    if share is None:
        return Patch.of(logits[0], region / limits)
    first, second = (np.clip(side, -_SURE, _SURE) for side in logits)
    return Patch.of(second + enlarged(share) * (first - second), region / limits)
