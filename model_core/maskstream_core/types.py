"""What goes into the engine and what comes out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NewType

import numpy as np

ProfileName = Literal["fast", "balanced", "accurate"]
Stage = Literal["track", "select", "render"]
"""A file's passes, in order, as progress records name them."""

TrackKey = NewType("TrackKey", int)
"""Tells the tracker's tracks apart from birth, those that come to nothing included. No user sees one."""
NO_KEY = TrackKey(-1)
ObjectId = NewType("ObjectId", int)
"""What a user sees. It starts at 1. Linked tracks share one, and a found or pointed object has one but no track."""
NO_ID = ObjectId(0)

WORKING_SIDE = 1280
"""Only the work for a blur looks at more pixels than this along a side, so a decoder need not produce them."""


@dataclass(frozen=True)
class Frame:
    """One upright picture. Indexes rise, though not always by one, and times never go back."""

    index: int
    time: float
    image: np.ndarray
    """RGB uint8, (height, width, 3). It may be scaled down so that its longer side is `WORKING_SIDE`."""
    size: tuple[int, int]
    """The true height and width, in which prompts, boxes and masks are given."""
    original: Callable[[], np.ndarray] | None = field(default=None, compare=False)
    """Gives the picture at that size, if `image` is smaller."""

    def in_full(self) -> np.ndarray:
        return self.original() if self.original else self.image


@dataclass(frozen=True)
class Prompt:
    """An object that the caller points at, in pixels of the first frame whose index is `frame` or later."""

    frame: int
    box: tuple[float, float, float, float] | None = None
    points: tuple[tuple[float, float, bool], ...] = ()
    """x, y, and whether the point lies on the object."""


@dataclass(frozen=True)
class Request:
    """What a caller wants. A live stream may change its sentences and add prompts from one frame to the next."""

    profile: ProfileName = "balanced"
    expressions: Mapping[int, str] = field(default_factory=dict)
    """The active sentences by number. A number is never given to another sentence."""
    labels: frozenset[str] = frozenset()
    """The classes to track, spelled as in `Engine.labels`. Empty means all."""
    prompts: tuple[Prompt, ...] = ()
    """Every prompt so far; its position is its number."""
    min_score: float = 0.0
    max_objects: int = 100
    redact: bool = False
    """Whether the records are for a blur, so that to miss something is far worse than to take too much."""


@dataclass(frozen=True)
class Instance:
    """One object on one frame."""

    id: ObjectId
    label: str
    score: float
    box: tuple[int, int, int, int]
    """The mask's bounds: x0, y0, x1, y1, with x1 and y1 one past the last pixel."""
    counts: str
    """The mask as COCO compressed RLE, at the frame's true size."""
    expressions: Mapping[int, float] = field(default_factory=dict)
    """The sentences that chose it, each with its confidence."""
    prompts: tuple[int, ...] = ()
    part_of: ObjectId | None = None


@dataclass(frozen=True)
class FrameResult:
    index: int
    time: float
    size: tuple[int, int]
    objects: list[Instance]


@dataclass(frozen=True)
class TrackEnd:
    """An object that was returned and will not be again, with the first and last frames that held it."""

    id: ObjectId
    label: str
    first: int
    last: int


@dataclass(frozen=True)
class Output:
    """Results to pass on, frames first."""

    frames: list[FrameResult] = field(default_factory=list)
    ended: list[TrackEnd] = field(default_factory=list)


@dataclass(frozen=True)
class Notice:
    """Something that the caller should know about a finished session."""

    code: Literal["no_match", "object_limit", "model_changed", "prompt_missed", "not_followed"]
    message: str


Video = Callable[[int], Iterator[Frame]]
"""Gives a file's frames from the given index on, the same ones every time. Several iterators may be open at once."""

Log = Callable[[int], Iterator[bytes]]
"""Gives the track log from the given position (from 0) on: every entry that the engine has handed out so far."""


class StateTooNewError(Exception):
    """A later release wrote this state."""


class ModelUnavailableError(Exception):
    """A checkpoint could be neither found nor downloaded."""
