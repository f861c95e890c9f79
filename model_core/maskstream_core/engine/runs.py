"""A file as runs of frames, each ending on a keyframe."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from maskstream_core.engine.motion import LONGEST_RUN, TRACKING_PIXELS, Drift, grey, thumbnail
from maskstream_core.geometry import resize
from maskstream_core.types import Frame, Video

_HELD_PIXELS = 520_000


@dataclass(frozen=True)
class Run:
    before: np.ndarray
    """The last keyframe's picture, or for the first run its own."""
    between: list[Frame]
    key: Frame
    picture: np.ndarray
    """The keyframe's picture. Like `before` and those `between`, it is grey, and no larger than `_HELD_PIXELS`."""

    @property
    def pictures(self) -> list[np.ndarray]:
        return [self.before, *(frame.image for frame in self.between), self.picture]


def runs(video: Video, cursor: int, is_key: Callable[[Frame], bool]) -> Iterator[Run]:
    """Those after the keyframe `cursor`, or all if it is negative.

    The last frame is always a keyframe, so that every other frame has one on each side.
    """
    frames = video(max(cursor, 0))
    before = _held(next(frames)) if cursor >= 0 else None
    between: list[Frame] = []
    for frame in frames:
        picture = _held(frame)
        before = picture if before is None else before
        if is_key(frame):
            yield Run(before, between, frame, picture)
            before, between = picture, []
        else:
            between.append(replace(frame, image=picture))
    if between and before is not None:
        yield Run(before, between[:-1], frame, picture)


def _held(frame: Frame) -> np.ndarray:
    return thumbnail(grey(frame.image), _HELD_PIXELS)


def way(pictures: Sequence[np.ndarray]) -> Drift:
    """From the first picture to the last, by way of the others."""
    start = thumbnail(pictures[0], TRACKING_PIXELS)
    return reduce(Drift.to, (resize(picture, start.shape[:2]) for picture in pictures[1:]), Drift.at(start))


def frames_at(video: Video, indexes: Collection[int]) -> Iterator[Frame | None]:
    """Just those frames, in one pass that goes no further than it must. A None marks a moment to pause at."""
    last = max(indexes, default=0)
    for count, frame in enumerate(video(min(indexes)) if indexes else ()):
        if frame.index in indexes:
            yield frame
        elif count % LONGEST_RUN == 0:
            yield None
        if frame.index >= last:
            return
