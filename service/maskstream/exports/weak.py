"""The stretches of a blurred video in which something was hidden on weak evidence."""

from collections.abc import Sequence
from math import ceil, floor

import numpy as np

from maskstream.records import FrameRecord

WEAK_SCORE = 0.5
LEAST_GAP = 0.5
"""Seconds. Nearer stretches are one."""
MOST_LISTED = 100
"""Beyond this the nearest are joined, so that the list fits in a header."""

Stretch = tuple[float, float]
"""The times in the source of its first and last frames."""


def note_weak(stretches: list[Stretch], record: FrameRecord) -> None:
    if any(own.score < WEAK_SCORE for own in record.objects):
        goes_on = stretches and record.time - stretches[-1][1] < LEAST_GAP
        stretches.append((stretches.pop()[0] if goes_on else record.time, record.time))


def listed(stretches: Sequence[Stretch]) -> str:
    """As in `0.0-1.2, 3.5-4.0`, in seconds."""
    if not stretches:
        return ""
    starts, ends = np.transpose(stretches)
    breaks = np.sort(np.argsort(ends[:-1] - starts[1:], kind="stable")[: MOST_LISTED - 1])
    pairs = zip(starts[np.r_[0, breaks + 1]], ends[np.r_[breaks, -1]], strict=True)
    return ", ".join(f"{floor(10 * start) / 10}-{ceil(10 * end) / 10}" for start, end in pairs)
