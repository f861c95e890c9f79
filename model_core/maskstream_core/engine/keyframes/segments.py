"""Segments, the unit of work: the frames after one keyframe, up to and including the next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from maskstream_core.engine.keyframes import settings
from maskstream_core.engine.keyframes.flow import Flow, grey, thumbnail
from maskstream_core.engine.keyframes.schedule import Schedule, Scheduled
from maskstream_core.types import Frame

_NO_PICTURE = np.zeros((0, 0), np.uint8)


@dataclass(frozen=True)
class Segment:
    """A live stream cannot wait for the next keyframe, so there a segment is one frame, which need not be one."""

    end: Scheduled
    between: Sequence[Frame] = ()
    pictures: Sequence[np.ndarray] = ()
    """Small and grey: the keyframe before (or the video's first frame again), those `between`, and the end."""
    is_still: bool = False
    """Whether it is all of its file. Then what is kept of it loses nothing: no other frame would even that out."""

    @property
    def frame(self) -> Frame:
        return self.end.frame

    @property
    def schedule(self) -> Schedule | None:
        """What the next segment starts from."""
        schedule = self.end.schedule
        return schedule.restarted(self.frame.time) if schedule and self.end.is_keyframe else schedule

    def flow(self) -> Flow:
        """From the keyframe before to the end, within one shot."""
        return (self.end.schedule and self.end.schedule.flow) or Flow.through(self.pictures)


def segments(frames: Iterable[Scheduled], previous: Frame | None, *, with_pictures: bool = True) -> Iterator[Segment]:
    """A file's, after the keyframe `previous`. A shot's last frame is made one, so others have one on each side."""

    def held(frame: Frame) -> Frame:
        image = thumbnail(grey(frame.image), settings.HELD_PIXELS) if with_pictures else _NO_PICTURE
        return replace(frame, image=image, original=None)

    def ending(end: Scheduled) -> Segment:
        return Segment(replace(end, is_keyframe=True), waiting[1:-1], [frame.image for frame in waiting])

    waiting = [held(previous)] if previous else []
    latest = None
    for item in frames:
        if latest and len(waiting) > 1 and item.schedule and item.schedule.flow is None:
            yield ending(latest)
            waiting = waiting[-1:]
        latest = item
        waiting += [held(item.frame)] * (1 if waiting else 2)
        if item.is_keyframe:
            yield ending(item)
            waiting = waiting[-1:]
    if len(waiting) > 1:
        yield ending(item)
