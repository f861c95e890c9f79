"""Following boxes from frame to frame, by the flow of a few points in each."""

from collections.abc import Sequence
from itertools import pairwise, product

import cv2
import numpy as np

from maskstream_core.engine.redaction import settings
from maskstream_core.geometry import resize, sampled

_POINTS = np.array(list(product((0.3, 0.5, 0.7), repeat=2)))
_WINDOW, _LEVELS, _PATCH = (13, 13), 3, (12, 12)


def follow(boxes: np.ndarray, pictures: Sequence[np.ndarray]) -> np.ndarray:
    """(len(pictures), N, 4) for boxes on the first of some grey pictures. One that is lost stays put."""
    path = [boxes]
    for before, after in pairwise(pictures):
        path.append(path[-1] + np.tile(_shifts(path[-1], before, after), 2) if len(boxes) else boxes)
    return np.array(path)


def still_alike(path: np.ndarray, pictures: Sequence[np.ndarray]) -> list[bool]:
    """Whether each box holds at the end of its path what it held at the start."""
    ends = [[sampled(pictures[end], box, _PATCH) for box in path[end]] for end in (0, -1)]
    return [
        cv2.matchTemplate(first, last, cv2.TM_CCOEFF_NORMED).item() > settings.STILL_ALIKE
        for first, last in zip(*ends, strict=True)
    ]


def _shifts(boxes: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    size, after = np.array(before.shape[::-1]), resize(after, before.shape[:2])
    points = boxes[:, None, :2] + _POINTS * (boxes[:, None, 2:] - boxes[:, None, :2])
    points = (points * size).astype(np.float32).reshape(-1, 2)
    moved, is_found, _ = cv2.calcOpticalFlowPyrLK(before, after, points, None, winSize=_WINDOW, maxLevel=_LEVELS)
    shifts = np.ma.masked_where(np.tile(is_found == 0, 2), moved - points).reshape(len(boxes), -1, 2)
    return np.ma.median(shifts, 1).filled(0) / size
