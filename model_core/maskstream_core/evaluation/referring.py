"""J, F and J&F as DAVIS defines them, and oIoU and mIoU as A2D-Sentences does."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

TOLERANCE = 0.008
"""How far a boundary may be off, as a share of the frame's diagonal."""


class Comparison(NamedTuple):
    """One sentence's mask on one labelled frame, against the truth."""

    intersection: int
    union: int
    boundary: float
    visible: bool

    @property
    def iou(self) -> float:
        return self.intersection / self.union if self.union else 1.0


def compare(found: np.ndarray, truth: np.ndarray) -> Comparison:
    """Compare two boolean masks."""
    both, either = np.count_nonzero(found & truth), np.count_nonzero(found | truth)
    return Comparison(int(both), int(either), boundary_f(found, truth) if either else 1.0, bool(truth.any()))


def boundary_f(found: np.ndarray, truth: np.ndarray) -> float:
    radius = math.ceil(TOLERANCE * math.hypot(*truth.shape))
    offsets = np.arange(-radius, radius + 1) ** 2
    disk = (np.add.outer(offsets, offsets) <= radius**2).astype(np.uint8)
    ours, theirs = boundary(found), boundary(truth)
    if not ours.any() or not theirs.any():
        return float(np.array_equal(found, truth))
    precision, recall = cv2.dilate(theirs, disk)[ours > 0].mean(), cv2.dilate(ours, disk)[theirs > 0].mean()
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def boundary(mask: np.ndarray) -> np.ndarray:
    """The pixels that differ from a neighbour to the right, below, or both."""
    pixels = np.ascontiguousarray(mask, np.uint8)
    return cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8), anchor=(0, 0))


def referring_scores(
    present: Sequence[Sequence[Comparison]], absent: Sequence[Sequence[Comparison]] = ()
) -> dict[str, float]:
    """Percentages, from the frames of each sentence.

    Sentences about nothing are scored apart: answering nothing is perfect for them, and would lift the rest.
    """
    scores = {}
    if present:
        region = np.mean([np.mean([frame.iou for frame in frames]) for frames in present])
        contour = np.mean([np.mean([frame.boundary for frame in frames]) for frames in present])
        scores = {"J": region, "F": contour, "J&F": (region + contour) / 2}
        pooled = [frame for frames in present for frame in frames]
        if visible := [frame.iou for frame in pooled if frame.visible]:
            scores["oIoU"] = np.sum([frame.intersection for frame in pooled]) / np.sum([f.union for f in pooled])
            scores["mIoU"] = np.mean(visible)
    if absent:
        scores["absent_left_empty"] = np.mean([np.mean([frame.iou for frame in frames]) for frames in absent])
    return {name: 100 * float(value) for name, value in scores.items()}
