"""The little that sessions need from a store. It knows nothing of frames, records or tracks.

A session is a few named fields and a few named lists. A list holds values under rising integer keys. Every call is
atomic and blocks, and raises `UnavailableError` when the store cannot be reached.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from maskstream.errors import OverloadedError

Entry = tuple[int, bytes]
Topic = Literal["inputs", "results", "queue"]
Listener = Callable[[Topic, str | None], None]
"""Hears which session has news. None stands for any session: some news may have been missed."""

FENCE = "fence"
"""The field that `claim` sets. A worker's changes expect it, so they fail once the session has passed to another."""


class Span(NamedTuple):
    """Up to `limit` entries of a list, from the key `start` on."""

    name: str
    start: int
    limit: int = 1


class Snapshot(NamedTuple):
    fields: dict[str, bytes]
    """Those asked for that are set."""
    spans: list[list[Entry]]
    ttl: float


@dataclass
class Change:
    """Applied whole or not at all."""

    expect: Mapping[str, bytes | None] = field(default_factory=dict)
    """What fields must hold beforehand. Here and in `put`, None means unset."""
    put: dict[str, bytes | None] = field(default_factory=dict)
    clear: Sequence[str] = ()
    append: dict[str, list[Entry]] = field(default_factory=dict)
    """An entry whose key is already there is skipped, so that a change can be sent twice."""
    trim: dict[str, int] = field(default_factory=dict)
    """Drops each list's entries below a key."""
    ttl: float | None = None
    """Seconds for which the session now lives. None leaves its expiry as it is."""
    queued: int | None = None
    """How many of the session's bytes now await their results."""
    budget: int | None = None
    """Refuse if that takes all sessions' queued bytes past this, or leaves the store too little room for results."""
    enqueue: bool = False
    """Put the session at the back of the queue, taking it from any worker."""
    finish: bool = False
    """Take the session off the queue, and stop counting it and its bytes against the limits."""
    notify: Topic | None = None


class Claim(NamedTuple):
    session: str
    takeover: bool
    """Whether its last worker fell silent instead of handing it over."""


class Pulse(NamedTuple):
    lost: list[str]
    """Sessions that the worker no longer holds."""
    peers: list[int]
    """The load of each other living worker."""


class Overview(NamedTuple):
    epoch: str
    """Eight hexadecimal digits, drawn afresh whenever the store loses its data."""
    models: bytes | None
    workers: int
    sessions: int
    """Unfinished ones; `owned` counts those of one owner."""
    owned: int
    queue_length: int
    waiting: int
    oldest_wait: float
    queued_bytes: int


class Store(ABC):
    @abstractmethod
    def create(
        self,
        session: str,
        fields: Mapping[str, bytes],
        *,
        owner: str,
        name: str,
        ttl: float,
        most: int,
        most_owned: int,
    ) -> str:
        """Add a session and return its id, or the id of the one that has this name, unless the name is empty.

        Raises `OverloadedError` if there are `most` unfinished sessions, or `most_owned` of this owner's.
        """

    @abstractmethod
    def read(self, session: str, fields: Sequence[str], spans: Sequence[Span] = ()) -> Snapshot | None:
        """None if there is no such session."""

    @abstractmethod
    def apply(self, session: str, change: Change) -> bool:
        """False if the session is gone or not as expected. Raises `OverloadedError` if the bytes do not fit."""

    @abstractmethod
    def delete(self, session: str) -> None:
        """Erase all that a session holds, and tell those who wait for its inputs or results."""

    @abstractmethod
    def claim(self, worker: str, fence: bytes, lease: float) -> Claim | None:
        """Take a session whose worker has been silent for `lease` seconds, or else the one that has waited longest."""

    @abstractmethod
    def heartbeat(self, worker: str, held: Mapping[str, bytes], *, load: int, lease: float, models: bytes) -> Pulse:
        """Keep the sessions in `held` whose fences still stand, and count as alive for `lease` seconds."""

    @abstractmethod
    def overview(self, owner: str = "") -> Overview: ...

    @abstractmethod
    def subscribe(self, topics: Sequence[Topic], listener: Listener) -> None:
        """Call `listener`, from any thread, until the store is closed. It must not block."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


_FULL = {
    "max_sessions": "The service has as many unfinished sessions as it takes",
    "max_sessions_per_key": "This key has as many unfinished sessions as it may; end or delete one",
    "max_queued_bytes": "The service has as many bytes waiting as it takes",
    "store_space": "The service's store is too full to take more",
}


def overloaded(limit: str) -> OverloadedError:
    return OverloadedError(f"{_FULL[limit]} ({limit}). Try again later.", limit=limit)
