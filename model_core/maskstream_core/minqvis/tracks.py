"""What the tracker remembers of one object."""

from typing import NamedTuple

import msgspec
import numpy as np

from maskstream_core.geometry import at_edges
from maskstream_core.minqvis.memory import DualMemory
from maskstream_core.minqvis.settings import EDGE
from maskstream_core.types import ObjectId, TrackKey


class Habits(NamedTuple):
    """Means over a track's recent detections, weighted by the time that each stands for."""

    seconds: float = 0.0
    """The sum of those weights."""
    odds: float = 0.0
    score: float = 0.0
    """The segmenter's own, as log-odds."""
    affinity: float = 0.0
    likeness: float = 0.0
    colours: float = 0.0
    """These two say how alike its detections are to its momentum."""


class Track(msgspec.Struct, frozen=True):
    key: TrackKey
    id: ObjectId
    """`NO_ID` until the track is confirmed, so that those that come to nothing use up no id."""
    votes: dict[str, float]
    """The likeliest class names, weighted. Names outlive a change of model, which positions would not."""
    memory: DualMemory | None
    """None after a change of model, until the next match."""
    box: np.ndarray | None
    """Where it was last seen, moved with the camera, in fractions of the frame. None after a scene cut."""
    course: np.ndarray
    born: float
    seen: float
    """The time of its last match."""
    misses: int = 0
    """Keyframes since then."""
    belief: float = 0.0
    habits: Habits = Habits()
    affinity: float = 0.0
    clarity: float = 0.0
    """Of its last match: how sure that was, and how much its query could teach."""
    drifted: np.ndarray | None = None
    """While it is missed: where flow has taken its box."""
    crowding: float = 0.0
    behind: float = 0.0
    """At its last match: how much of it other objects overlapped, and how much those that stood in front."""

    @property
    def has_left(self) -> bool:
        """Whether it went out of the frame by its own movement."""
        is_outside = (np.abs(self.course[1, 0, :2] - 0.5) > 0.5).any()
        return bool(self.misses and self.box is not None and is_outside and at_edges(self.box, EDGE).any())

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)
