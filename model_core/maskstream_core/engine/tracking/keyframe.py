"""What tracking says of one keyframe. The track table is built from these."""

from collections.abc import Iterable

import msgspec
import numpy as np

from maskstream_core.mask_batch import MaskBatch
from maskstream_core.types import ObjectId, TrackKey


class Detection(msgspec.Struct, frozen=True, array_like=True):
    key: TrackKey
    id: ObjectId
    """As the tracker knew it then: `NO_ID` before the track was confirmed, and not yet linked to another."""
    label: str
    score: float
    box: np.ndarray


class Keyframe(msgspec.Struct, frozen=True, tag=True):
    index: int
    time: float
    aspect: float
    camera: np.ndarray | None
    """How the background has moved since the last keyframe. None at the start of a shot."""
    detections: tuple[Detection, ...]
    masks: MaskBatch[TrackKey] | None = None
    """From a segmenter that makes its own."""


def boxes_of(detections: Iterable[Detection]) -> np.ndarray:
    return np.reshape([detection.box for detection in detections], (-1, 4))
