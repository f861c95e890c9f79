"""A file as runs of frames, each ending on a keyframe."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from maskstream_core.engine.motion import LONGEST_RUN, Drift, thumbnail
from maskstream_core.geometry import resize
from maskstream_core.types import Frame, Video


@dataclass(frozen=True)
class Run:
    between: list[Frame]
    """The frames since the last keyframe, as thumbnails."""
    key: Frame
    picture: np.ndarray
    """The keyframe's thumbnail."""


def runs(frames: Iterable[Frame], pixels: int, is_key: Callable[[Frame], bool]) -> Iterator[Run]:
    """The last frame is always a keyframe, so that every other frame has one on each side."""
    between: list[Frame] = []
    for frame in frames:
        picture = thumbnail(frame.image, pixels)
        if is_key(frame):
            yield Run(between, frame, picture)
            between = []
        else:
            between.append(replace(frame, image=picture))
    if between:
        yield Run(between[:-1], frame, picture)


def drifts(start: np.ndarray, pictures: Iterable[np.ndarray]) -> list[Drift]:
    """The way from the thumbnail `start` to each of `pictures` in turn."""
    # When a video changes size, its thumbnails may differ by a pixel.
    pictures = (picture if picture.shape == start.shape else resize(picture, start.shape[:2]) for picture in pictures)
    return list(accumulate(pictures, Drift.to, initial=Drift.at(start)))[1:]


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
