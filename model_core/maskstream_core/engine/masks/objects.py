"""The objects that are being followed, as of one keyframe."""

from collections.abc import Hashable, Mapping

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.masks import settings
from maskstream_core.engine.selection.selection import Target
from maskstream_core.geometry import areas, at_edges
from maskstream_core.interfaces import Memory
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.types import ObjectId


class ObjectMemory(msgspec.Struct, frozen=True):
    """What it takes to find an object again without the detector."""

    anchor: Memory
    """Of a mask that came from a detection or a prompt."""
    latest: Memory | None
    """Of a later mask."""
    merit: float
    """How large, sure and recent the anchor's mask is."""
    made: float
    """When the newer of the two was made."""
    box: np.ndarray
    """Where the object was last seen or sought."""
    seen: float
    """When it last had a mask."""


class Followed(msgspec.Struct, frozen=True):
    """An object that is being returned, or may be again."""

    target: Target
    score: float
    detected: float
    """When its mask last came from a detection, a seed or a prompt, and not from memory."""
    neighbours: frozenset[ObjectId] = frozenset()
    """The other tracks then. Any track but these may be this object under another id."""
    prompts: tuple[int, ...] = ()
    memory: ObjectMemory | None = None

    @property
    def is_asked_for(self) -> bool:
        return bool(self.prompts or self.target.expressions)

    @property
    def memories(self) -> tuple[Memory, ...]:
        return tuple(filter(None, (self.memory.anchor, self.memory.latest))) if self.memory else ()


def close_ups(objects: Mapping[ObjectId, Followed]) -> dict[ObjectId, Hashable]:
    """For `Views.predict`. What one sentence has found shares them, and all else that was asked for has its own."""
    return {id: own.target.company or id for id, own in objects.items() if own.is_asked_for}


class Objects(msgspec.Struct, frozen=True):
    followed: dict[ObjectId, Followed] = {}
    masks: MaskBatch[ObjectId] = msgspec.field(default_factory=MaskBatch.empty)
    """Of those that are in view."""

    @property
    def visible(self) -> dict[ObjectId, Followed]:
        return {id: self.followed[id] for id in self.masks.ids}

    def is_sought(self, id: ObjectId, time: float) -> bool:
        """Whether to propagate an object that the detector has missed. Time runs either way."""
        own = self.followed[id]
        if own.memory is None:
            return False
        if not own.is_asked_for:
            return id in self.masks and abs(time - own.detected) <= settings.UNASKED_SECONDS
        # What is left at the edge when an object has driven out is a piece of the road.
        is_a_sliver = at_edges(own.memory.box).any() and areas(own.memory.box) < settings.SLIVER
        if is_a_sliver and own.target.has_class and abs(time - own.detected) > settings.SEEK_SECONDS:
            return False
        patience = settings.SEEK_SECONDS if own.target.has_class else settings.SEEK_UNKNOWN_SECONDS
        return id in self.masks or abs(time - own.memory.seen) <= patience

    def without_memories(self) -> "Objects":
        return replace(self, followed={id: replace(own, memory=None) for id, own in self.followed.items()})
