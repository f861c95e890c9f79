"""All that a session remembers, and the entries of a file's track log."""

from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec
import numpy as np

from maskstream_core.engine.motion import Watch
from maskstream_core.geometry import WHOLE
from maskstream_core.interfaces import Memory, SelectorMemory
from maskstream_core.minqvis.tracker import Roster
from maskstream_core.patches import Patch
from maskstream_core.types import Notice, Stage, StateTooNewError

VERSION = 1


class Sighting(msgspec.Struct, frozen=True, array_like=True):
    """A track on a keyframe."""

    serial: int
    id: int
    label: str
    score: float
    box: np.ndarray
    patch: Patch | None = None
    """Its mask, if that is already known."""
    detected: bool = True
    """False if it was added for some sentence's sake. Then it must not bear on any other object."""

    @classmethod
    def added(cls, serial: int, role: "Role", score: float, patch: Patch) -> "Sighting":
        return cls(serial, role.id, role.label, score, patch.bounds, patch, detected=False)


class Keyframe(msgspec.Struct, frozen=True, tag="keyframe"):
    index: int
    time: float
    aspect: float
    camera: np.ndarray | None
    """How the background has moved since the last keyframe. None at a scene cut."""
    sightings: tuple[Sighting, ...]
    doubts: np.ndarray
    """(n, 4) boxes of the queries that came to nothing, where a search for an unknown thing begins."""

    @property
    def detections(self) -> list[Sighting]:
        return [sighting for sighting in self.sightings if sighting.detected]

    def adding(self, sightings: Iterable[Sighting]) -> "Keyframe":
        return msgspec.structs.replace(self, sightings=(*self.sightings, *sightings))


class Role(msgspec.Struct, frozen=True):
    """A track that is to be returned."""

    id: int
    label: str
    expressions: dict[int, float] = {}


class Casting(msgspec.Struct, frozen=True, tag="casting"):
    """What the sentences chose in one chapter of a file."""

    roles: dict[int, Role]
    """By serial. The pieces of a broken track share an id."""
    extra: dict[int, list[Sighting]]
    """By frame index: sightings that the detector missed."""
    last: dict[int, int]
    """By id: the last frame index with a sighting."""


class Trail(msgspec.Struct, frozen=True):
    """What it takes to find an object again without the detector."""

    anchor: Memory
    """The outliner's memory of a mask that the detector or the caller vouched for."""
    latest: Memory | None
    """That of a later mask."""
    worth: float
    """How large, sure and recent the anchor's mask is."""
    refreshed: float
    """When the newer of the two was made."""
    box: np.ndarray = msgspec.field(default_factory=WHOLE.copy)
    """Where the object was last seen or sought."""
    seen: float = 0.0
    """When it last had a mask."""


class Shown(msgspec.Struct, frozen=True):
    """An object that is being returned, or may be again."""

    role: Role
    serial: int
    score: float
    patch: Patch | None
    """Its mask on the last keyframe. None while it is hidden."""
    vouched: float
    """When the detector or the caller last vouched for it."""
    company: frozenset[int]
    """The serials of the other tracks then. Any track but those may be this object under another name."""
    prompts: tuple[int, ...] = ()
    trail: Trail | None = None

    @property
    def asked_for(self) -> bool:
        return bool(self.prompts or self.role.expressions)

    @property
    def memories(self) -> tuple[Memory, ...]:
        return tuple(filter(None, (self.trail.anchor, self.trail.latest))) if self.trail else ()


def masks_of(shown: Iterable[Shown]) -> dict[int, Patch]:
    """By id."""
    return {item.role.id: item.patch for item in shown if item.patch}


class Look(msgspec.Struct, frozen=True):
    total: np.ndarray
    """The sum of a track's appearance embeddings, float16."""
    count: int
    time: float


class Judgement(msgspec.Struct, frozen=True):
    """A live sentence's own state."""

    memory: SelectorMemory = {}
    chosen: dict[int, float] = {}
    """Confidences by id."""
    next_search: float = 0.0
    search_wait: float = 2.0
    """Seconds between searches while it selects nothing. They double."""


class Recent(msgspec.Struct, frozen=True):
    """What a live stream's sentences are judged by."""

    keyframes: tuple[Keyframe, ...] = ()
    looks: dict[int, Look] = {}
    judgements: dict[int, Judgement] = {}


class State(msgspec.Struct, frozen=True):
    fingerprint: str
    checkpoints: dict[str, str]
    stage: Stage = "track"
    cursor: int = -1
    """The index of the last frame that this stage has dealt with."""
    done: int = 0
    """How many frames that makes."""
    keyframes: int = 0
    """How many the log holds."""
    position: int = 0
    """The first of them that this stage has not dealt with."""
    watch: Watch | None = None
    roster: Roster = Roster()
    recent: Recent = Recent()
    shown: tuple[Shown, ...] = ()
    spans: dict[int, tuple[int, int]] = {}
    """By id: the first and last frames on which each of `shown` was returned."""
    placed: frozenset[int] = frozenset()
    """The prompts that have been dealt with."""
    matched: frozenset[int] = frozenset()
    """The sentences that have selected something."""
    notices: tuple[Notice, ...] = ()

    def noting(self, notice: Notice) -> "State":
        return self if notice in self.notices else msgspec.structs.replace(self, notices=(*self.notices, notice))


Entry = Keyframe | Casting
_Value = TypeVar("_Value")


def pack(value: State | Entry) -> bytes:
    """One byte of format version, then MessagePack."""
    return bytes([VERSION]) + msgspec.msgpack.encode(value, enc_hook=_plain)


def unpack(data: bytes, kind: type[_Value]) -> _Value:
    if data[0] > VERSION:
        raise StateTooNewError(f"The state has format {data[0]}, and this release reads up to {VERSION}.")
    return msgspec.msgpack.decode(memoryview(data)[1:], type=kind, dec_hook=_array)


def _plain(value: np.ndarray | np.generic) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.shape, value.tobytes())


def _array(kind: type, value: tuple[str, list[int], bytes]) -> np.ndarray:
    dtype, shape, data = value
    return np.frombuffer(data, dtype).reshape(shape).copy()
