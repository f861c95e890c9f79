"""Whole keyframes that are kept while a file is tracked, so that a search decodes nothing."""

import msgspec
import numpy as np

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.support import pictures
from maskstream_core.engine.support.context import Context


class Snapshot(msgspec.Struct, frozen=True, tag=True):
    position: int
    """Which of its chapter's keyframes it is, from 0."""
    picture: bytes

    def image(self) -> np.ndarray:
        return pictures.decompress(self.picture)


def may_search(context: Context) -> bool:
    """A caller who names classes wants nothing outside them."""
    return not context.request.labels


def snapshot(context: Context, position: int, segment: Segment) -> list[Snapshot]:
    """One or none. They thin out as a chapter grows, so whatever its length there are a few in each part of it."""
    stride = 1 << (position // (2 * settings.SNAPSHOTS_PER_OCTAVE)).bit_length()
    if position % stride or not may_search(context):
        return []
    quality = None if segment.is_still else settings.SNAPSHOT_QUALITY
    return [Snapshot(position, pictures.compress(segment.frame.image, quality))]
