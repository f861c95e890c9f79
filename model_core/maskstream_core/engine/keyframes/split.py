"""A file or a live frame as segments. `after` is the keyframe on which a file's pass last stopped, or -1."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

from maskstream_core.engine.keyframes.schedule import Schedule, rescheduled, scheduled
from maskstream_core.engine.keyframes.segments import Segment, segments
from maskstream_core.engine.support.context import Context
from maskstream_core.types import Frame, Video


def split_file(
    context: Context, video: Video, after: int, schedule: Schedule | None, prompted: Iterable[int], *, for_masks: bool
) -> Iterator[Segment]:
    """A pass that is not `for_masks` holds no picture between keyframes, and is told if the file is a still."""
    # Memory follows a pointed object forwards only, as on a stream, and needs keyframes as close.
    interval = context.profile.live_interval if context.request.prompts else context.profile.interval
    previous, frames = _resumed(video, after)
    opening = [] if for_masks or previous else list(islice(frames, 2))
    items = scheduled(schedule, chain(opening, frames), interval, context.request, prompted)
    halfway = None if for_masks else interval / 2
    return (replace(own, is_still=len(opening) == 1) for own in segments(items, previous, halfway))


def split_again(video: Video, after: int, keyframes: Iterator[int]) -> Iterator[Segment]:
    """A file's second pass, given the indexes of the keyframes that the first one chose."""
    previous, frames = _resumed(video, after)
    return segments(rescheduled(frames, keyframes), previous)


def split_live(
    context: Context, frames: Iterable[Frame], schedule: Schedule | None, prompted: Iterable[int], *, force: bool
) -> Iterator[Segment]:
    for item in scheduled(schedule, frames, context.profile.live_interval, context.request, prompted):
        yield Segment(replace(item, is_keyframe=item.is_keyframe or force))


def _resumed(video: Video, after: int) -> tuple[Frame | None, Iterator[Frame]]:
    frames = video(max(after, 0))
    return next(frames) if after >= 0 else None, frames
