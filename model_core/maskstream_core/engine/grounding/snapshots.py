"""Whole keyframes that are kept while a file is tracked, so that a search decodes nothing."""

import msgspec
import numpy as np

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.support import pictures
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Keyframe


class Snapshot(msgspec.Struct, frozen=True, tag=True):
    position: int
    """Which of its chapter's keyframes it is, from 0."""
    picture: bytes

    def image(self) -> np.ndarray:
        return pictures.decompress(self.picture)


def snapshot(context: Context, position: int, keyframe: Keyframe, segment: Segment, last: float) -> Snapshot | None:
    """`last` is the time of the one before. They thin out as a file grows, and every chapter begins with one."""
    slowed = min(settings.SEARCH_SLOWING * keyframe.time, settings.LONGEST_SEARCH_GAP)
    if context.request.redact and not all(each.classes for own in context.subjects.values() for each in own):
        slowed = 0
    gap = settings.SHORTEST_SEARCH_GAP if keyframe.camera is None else max(context.profile.search_interval, slowed)
    if position and keyframe.time - last < gap:
        return None
    quality = None if segment.is_still else settings.SNAPSHOT_QUALITY
    return Snapshot(position, pictures.compress(segment.frame.image, quality))
