"""Joining the pieces of a track that broke, with the hindsight that a file gives."""

from collections.abc import Sequence

import numpy as np

from maskstream_core.engine.state import Keyframe
from maskstream_core.geometry import WHOLE, areas
from maskstream_core.interfaces import Tracks

_LONGEST_GAP = 3.0
_ALIKE = 0.8
_VERY_ALIKE = 0.87
"""Enough to overrule the class, which is often wrong for something half hidden."""


def joins(tracks: Tracks, keyframes: Sequence[Keyframe]) -> dict[int, int]:
    """Maps the id of each later piece to that of the first.

    Two tracks are one if the first vanishes inside the frame, the second appears nearby soon after with the same
    looks, and neither has another such partner. Online, the tracker cannot know that nobody else will come back.
    """
    looked = np.flatnonzero(tracks.looks.any(1))
    visible = tracks.scores[:, looked] > 0
    first, last = visible.argmax(0), len(visible) - 1 - visible[::-1].argmax(0)
    ends, starts = tracks.boxes[last, looked], tracks.boxes[first, looked]
    shots = np.cumsum([keyframe.camera is None for keyframe in keyframes])
    labels = np.array(tracks.labels, object)[looked]

    gap = tracks.times[first] - tracks.times[last, None]
    girths = np.sqrt(areas(ends))[:, None], np.sqrt(areas(starts))
    distance = np.linalg.norm((starts[:, :2] + starts[:, 2:]) - (ends[:, :2] + ends[:, 2:])[:, None], axis=-1) / 2
    fits = (
        (first > last[:, None])
        & (gap <= _LONGEST_GAP)
        & (shots[first] == shots[last, None])
        & (np.abs(ends - WHOLE) > 0.01)[:, ::2].all(1)[:, None]
        & (distance < np.maximum(*girths) * (0.7 + gap))
        & (np.maximum(*girths) < 2 * np.minimum(*girths))
        & (tracks.looks[looked] @ tracks.looks[looked].T > np.where(labels == labels[:, None], _ALIKE, _VERY_ALIKE))
    )
    sole = fits & (fits.sum(0) == 1) & (fits.sum(1) == 1)[:, None]
    joined: dict[int, int] = {}
    for pair in sorted(np.argwhere(sole).tolist(), key=lambda pair: first[pair[1]]):
        earlier, later = tracks.ids[looked[pair]].tolist()
        joined[later] = joined.get(earlier, earlier)
    return joined
