"""Segments, the unit of work: the frames after one keyframe, up to and including the next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace as changed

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
    halfway: "Halfway | None" = None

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

    def halves(self) -> "tuple[Segment, Segment] | None":
        """With one more keyframe, if it has held a frame for that."""
        if self.halfway is None or self.end.schedule is None:
            return None
        middle, thumbnails = self.halfway
        place = [own.index for own in self.between].index(middle.frame.index)
        schedule = changed(self.end.schedule, flow=Flow.through(thumbnails), keyframe_time=middle.frame.time)
        first = Segment(replace(middle, is_keyframe=True), self.between[:place])
        return first, Segment(replace(self.end, schedule=schedule), self.between[place + 1 :])


class Halfway(NamedTuple):
    frame: Scheduled
    thumbnails: list[np.ndarray]
    """Its own, and those of the frames after it."""


def segments(frames: Iterable[Scheduled], previous: Frame | None, halfway: float | None = None) -> Iterator[Segment]:
    """A file's, after the keyframe `previous`. A shot's last frame is made one, so others have one on each side.

    With `halfway`, no pictures are held but that of the frame so many seconds after each keyframe.
    """

    def held(frame: Frame) -> Frame:
        image = thumbnail(grey(frame.image), settings.HELD_PIXELS) if halfway is None else _NO_PICTURE
        return replace(frame, image=image, original=None)

    def ending(end: Scheduled) -> Segment:
        inner = middle if middle and middle.frame is not end else None
        return Segment(replace(end, is_keyframe=True), waiting[1:-1], [own.image for own in waiting], halfway=inner)

    waiting, latest, middle = [held(previous)] if previous else [], None, None
    for item in frames:
        if latest and len(waiting) > 1 and item.schedule and item.schedule.flow is None:
            yield ending(latest)
            waiting, middle = waiting[-1:], None
        latest = item
        waiting += [held(item.frame)] * (1 if waiting else 2)
        if halfway is not None and item.schedule and (middle or item.frame.time - waiting[0].time >= halfway):
            middle = middle or Halfway(item, [])
            middle.thumbnails.append(item.schedule.thumbnail)
        if item.is_keyframe:
            yield ending(item)
            waiting, middle = waiting[-1:], None
    if len(waiting) > 1:
        yield ending(item)
