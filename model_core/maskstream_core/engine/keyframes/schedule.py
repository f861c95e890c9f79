"""When a keyframe is due. The pictures and the prompts decide, never the wall clock."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from maskstream_core.engine.keyframes import settings
from maskstream_core.engine.keyframes.camera import is_cut
from maskstream_core.engine.keyframes.flow import Flow, differ, difference, grid, thumbnail
from maskstream_core.types import Frame, Request

_ROUNDING = 1e-3
"""Seconds by which a container may have rounded a frame's time."""


class Schedule(msgspec.Struct, frozen=True):
    """What has happened since the last keyframe."""

    flow: Flow | None
    """From that keyframe. None across a scene cut or a change of shape, and at the start."""
    thumbnail: np.ndarray
    """Of the latest frame."""
    keyframe_time: float
    frames: int = 0

    def restarted(self, time: float) -> "Schedule":
        """With the latest frame as the keyframe."""
        return Schedule(Flow.still(self.thumbnail), self.thumbnail, time)

    def is_due(self, time: float, interval: float, longest: float) -> bool:
        """A calm picture needs few keyframes, and wild movement more."""
        elapsed = time - self.keyframe_time + _ROUNDING
        if self.flow is None or self.frames >= settings.LONGEST_SEGMENT or elapsed >= longest:
            return True
        if elapsed >= interval:
            return _activity(self.flow) * elapsed >= interval
        return elapsed >= settings.EARLY_SHARE * interval and _is_wild(self.flow)


@dataclass(frozen=True)
class Scheduled:
    """A frame, and what the schedule made of it."""

    frame: Frame
    is_keyframe: bool
    schedule: Schedule | None = None
    """With this frame taken in. None on a file's second pass, whose keyframes are known."""
    prompts: tuple[int, ...] = ()
    """The numbers of the prompts that fall on it."""


def scheduled(
    schedule: Schedule | None, frames: Iterable[Frame], interval: float, request: Request, prompted: Iterable[int]
) -> Iterator[Scheduled]:
    """`prompted` holds the numbers of the prompts that have had their keyframe."""
    prompted, longest = set(prompted), settings.LONGEST_WAIT_TO_REDACT if request.redact else settings.LONGEST_WAIT
    for frame in frames:
        schedule, prompts = _advanced(schedule, frame), due_prompts(request, frame.index, prompted)
        is_keyframe = bool(prompts) or schedule.is_due(frame.time, interval, longest)
        yield Scheduled(frame, is_keyframe, schedule, prompts)
        if is_keyframe:
            schedule = schedule.restarted(frame.time)
            prompted.update(prompts)


def rescheduled(frames: Iterable[Frame], keyframes: Iterator[int]) -> Iterator[Scheduled]:
    """The same frames again, given the indexes of their keyframes."""
    upcoming = next(keyframes, None)
    for frame in frames:
        is_keyframe = upcoming is not None and frame.index >= upcoming
        yield Scheduled(replace(frame, original=None), is_keyframe)
        if is_keyframe:
            upcoming = next(keyframes, None)


def due_prompts(request: Request, index: int, done: Container[int]) -> tuple[int, ...]:
    return tuple(n for n, prompt in enumerate(request.prompts) if prompt.frame <= index and n not in done)


def _advanced(before: Schedule | None, frame: Frame) -> Schedule:
    picture = thumbnail(frame.image, settings.THUMBNAIL_PIXELS)
    if before is None or before.flow is None or before.thumbnail.shape != picture.shape:
        return Schedule(None, picture, frame.time)
    step = Flow.between(before.flow.target, picture)
    return Schedule(None if is_cut(step) else before.flow.then(step), picture, before.keyframe_time, before.frames + 1)


def _activity(flow: Flow) -> float:
    """0 for a camera's noise, a fraction for someone who sways, 1 or more for a step."""
    if not differ(flow.source, flow.target):
        return 0.0
    moving = difference(flow.source, flow.target) > settings.MOVING_DIFFERENCE
    shift = np.abs(flow.pixels - grid(*flow.source.shape[:2]))[moving].max(initial=0)
    return max(float(flow.mismatch().max()) / settings.BUSY_MISMATCH, float(shift) / settings.BUSY_SHIFT)


def _is_wild(flow: Flow) -> bool:
    return float((flow.mismatch() > settings.WILD_MISMATCH).mean()) > settings.WILD_AREA
