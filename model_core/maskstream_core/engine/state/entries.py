"""The entries of a file's log. Tracking appends the first four kinds, and selection the last two."""

import msgspec

from maskstream_core.engine.grounding.snapshots import Snapshot
from maskstream_core.engine.masks.backward import Gap
from maskstream_core.engine.selection.selection import Selection
from maskstream_core.engine.support.journal import Note
from maskstream_core.engine.tracking.crops import TrackCrops
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.minqvis.pieces import Piece
from maskstream_core.types import ObjectId


class Selected(msgspec.Struct, frozen=True, tag=True):
    """All that the second pass needs of a chapter beside its keyframes."""

    selection: Selection
    gaps: dict[int, list[Gap]]
    last_frames: dict[ObjectId, int]
    """The last keyframe on which each target appears."""


Entry = Keyframe | Piece | TrackCrops | Snapshot | Note | Selected
