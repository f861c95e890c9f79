"""Cutting a keyframe into tiles, in which the models see it from closer."""

from itertools import product

import numpy as np

from maskstream_core.engine.redaction import settings
from maskstream_core.geometry import areas, shares_in


def is_large(size: tuple[int, ...]) -> bool:
    """Whether a frame of this height and width would lose too much in one view."""
    return size[0] * size[1] > settings.TILE_SLACK * settings.VIEW_PIXELS


def tiles(size: tuple[int, ...]) -> np.ndarray:
    """Overlapping views of about `VIEW_PIXELS` each. A small frame is cut all the same, to be seen enlarged."""
    side, spans = min(settings.VIEW_PIXELS, settings.TILE_SHARE * size[0] * size[1]) ** 0.5, []
    for length in size[1], size[0]:
        count = max(round((length / side - settings.TILE_OVERLAP) / (1 - settings.TILE_OVERLAP)), 1)
        share = 1 / (count - (count - 1) * settings.TILE_OVERLAP)
        spans.append([(start, start + share) for start in np.linspace(0, 1 - share, count)])
    return np.array([[left, top, right, bottom] for (left, right), (top, bottom) in product(*spans)])


def crowded(views: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Those that hold several small boxes. Where the detector sees a few of a crowd, it has missed more."""
    small = boxes[areas(boxes) < settings.SMALL]
    return views[(shares_in(small, views) > 0.5).sum(0) >= settings.CROWD]
