"""A file's masks between two keyframes, carried by flow from both sides."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from maskstream_core.engine.motion import Drift
from maskstream_core.geometry import sampled
from maskstream_core.patches import Patch

_SURE = 3.0
"""Logits beyond this count no more, so that neither side wins by confidence alone."""


def fill(
    old: Patch | None, new: Patch | None, pictures: Sequence[np.ndarray], pixels: int, cut: bool
) -> Iterator[Patch | None]:
    """One object's mask on each of the grey `pictures` but the first and the last, on which `old` and `new` lie.

    Flow is found on crops of about `pixels` that travel and grow with the object, so a small, fast one is followed as
    well as a large one. After a `cut`, the last picture has no say.
    """
    boxes, size = _path(old, new, pictures[0].shape, len(pictures), pixels)
    zoom = 2 if size[0] * size[1] > pixels / 2 else 1
    keys = [Drift.at(sampled(pictures[end], boxes[end], size)) for end in (0, -1)]
    masks = [
        None if patch is None else patch.over(boxes[end], (zoom * size[0], zoom * size[1])).clip(-_SURE, _SURE)
        for patch, end in ((old, 0), (new, -1))
    ]
    for step in range(1, len(pictures) - 1):
        crop, progress = sampled(pictures[step], boxes[step], size), step / (len(pictures) - 1)
        drifts = [key.to(crop) for key in keys[: 1 if cut else 2]]
        sides = [None if mask is None else drift.warp(mask) for mask, drift in zip(masks, drifts, strict=False)]
        if cut and sides[0] is not None:
            yield Patch.of(sides[0], boxes[step])
        else:
            yield _blend(sides, drifts, progress, boxes[step])


def _blend(sides: list[np.ndarray | None], drifts: list[Drift], progress: float, box: np.ndarray) -> Patch | None:
    """Each pixel believes the side whose flow matches it better, which is worth 4 points of J&F over time alone."""
    first, second = (1 - progress) / (drifts[0].mismatch() + 3) ** 2, progress / (drifts[1].mismatch() + 3) ** 2
    old, new = sides
    logits = new if old is None else old
    assert logits is not None
    share = cv2.resize((second if old is None else first) / (first + second), logits.shape[::-1])
    if old is not None and new is not None:
        return Patch.of(new + share * (old - new), box)
    # An object that comes or goes between keyframes is shown whole or not at all.
    return Patch.of(logits, box) if cv2.mean(share, (logits > 0).view(np.uint8))[0] > 0.45 else None


def _path(
    old: Patch | None, new: Patch | None, shape: tuple[int, ...], steps: int, pixels: int
) -> tuple[np.ndarray, tuple[int, int]]:
    """A box for each step, on a straight line from one mask to the other, and the height and width to crop them at."""
    limits = np.array(shape[::-1])
    ends = np.array([patch.bounds.reshape(2, 2) * limits for patch in (old or new, new or old) if patch])
    centres, sizes = ends.mean(1), ends[:, 1] - ends[:, 0]
    growth = np.clip(np.sqrt(sizes[1].prod() / sizes[0].prod()), 0.5, 2)
    size = np.maximum(sizes[0], sizes[1] / growth)
    size = size + (0.24 if old and new else 0.8) * np.sqrt(size.prod()) + 12
    progress = np.linspace(0, 1, steps)[:, None]
    middles, halves = centres[0] + progress * (centres[1] - centres[0]), size * growth**progress / 2
    # The flow's patches need room.
    width, height = np.maximum(size * min(np.sqrt(pixels / size.prod()), 1), 32).round().astype(int).tolist()
    return np.hstack([(middles - halves) / limits, (middles + halves) / limits]), (height, width)
