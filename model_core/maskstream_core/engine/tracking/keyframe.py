"""What tracking says of one keyframe. The track table is built from these."""

from collections.abc import Iterable
from typing import Protocol

import msgspec
import numpy as np

from maskstream_core.mask_batch import MaskBatch
from maskstream_core.types import NO_KEY, ObjectId, TrackKey


class Detection(msgspec.Struct, frozen=True, array_like=True):
    key: TrackKey
    id: ObjectId
    """As the tracker knew it then: `NO_ID` before the track was confirmed, and not yet linked to another."""
    label: str
    score: float
    box: np.ndarray
    rival: str = ""
    """A second class, if the detector is torn between the two."""


class Spot(msgspec.Struct, frozen=True, array_like=True):
    """For a blur: a box that may hold something to hide."""

    label: str
    score: float
    """Below a half, the evidence is weak."""
    box: np.ndarray
    key: TrackKey = NO_KEY
    """Of the track that it is, or is a part of."""

    @property
    def is_tracked(self) -> bool:
        return self.key != NO_KEY


class Pointed(msgspec.Struct, frozen=True, array_like=True):
    """For a blur: what a prompt lands on."""

    number: int
    mask: MaskBatch[ObjectId]
    holders: tuple[TrackKey, ...]


class Keyframe(msgspec.Struct, frozen=True, tag=True):
    index: int
    time: float
    aspect: float
    camera: np.ndarray | None
    """How the background has moved since the last keyframe. None at the start of a shot."""
    detections: tuple[Detection, ...]
    masks: MaskBatch[TrackKey] | None = None
    """From a segmenter that makes its own."""
    spots: tuple[Spot, ...] = ()
    pointed: tuple[Pointed, ...] = ()


class _Boxed(Protocol):
    @property
    def box(self) -> np.ndarray: ...


def boxes_of(things: Iterable[_Boxed]) -> np.ndarray:
    return np.reshape([own.box for own in things], (-1, 4))
