"""The store of a process that has no Redis. It ends with the process."""

import secrets
import sqlite3
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from maskstream.sessions.store import (
    FENCE,
    Change,
    Claim,
    Listener,
    Overview,
    Pulse,
    Snapshot,
    Span,
    Store,
    Topic,
    overloaded,
)

# Lists live in a private temporary database, so that uploads, track logs and results take 2 MiB of cache however
# long they grow. Its file has no name, shrinks with each deletion, and vanishes even if the process is killed.
_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = FULL;
PRAGMA cache_size = -2048;
PRAGMA secure_delete = OFF;
CREATE TABLE entries (session TEXT, list TEXT, key INTEGER, value BLOB, UNIQUE (session, list, key));
"""


@dataclass
class _Held:
    fields: dict[str, bytes]
    owner: str
    name: str
    expires: float
    queued: int = 0
    finished: bool = False


class EmbeddedStore(Store):
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._lists = sqlite3.connect("", check_same_thread=False)
        self._lists.executescript(_SCHEMA)
        self._sessions: dict[str, _Held] = {}
        self._waiting: dict[str, float] = {}  # Since when, oldest first.
        self._claimed: dict[str, float] = {}  # When its worker was last heard from.
        self._workers: dict[str, tuple[float, int]] = {}  # Until when it counts as alive, and its load.
        self._models: bytes | None = None
        self._epoch = secrets.token_hex(4)
        self._listeners: list[tuple[Sequence[Topic], Listener]] = []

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
        with self._lock:
            overview = self.overview(owner)
            for other, held in self._sessions.items():
                if name and held.name == name:
                    return other
            if overview.owned >= most_owned:
                raise overloaded("max_sessions_per_key")
            if overview.sessions >= most:
                raise overloaded("max_sessions")
            self._sessions[session] = _Held(dict(fields), owner, name, time.monotonic() + ttl)
            return session

    def read(self, session: str, fields: Sequence[str], spans: Sequence[Span] = ()) -> Snapshot | None:
        query = "SELECT key, value FROM entries WHERE session = ? AND list = ? AND key >= ? ORDER BY key LIMIT ?"
        with self._lock:
            held = self._find(session)
            if held is None:
                return None
            return Snapshot(
                {name: held.fields[name] for name in fields if name in held.fields},
                [self._lists.execute(query, (session, *span)).fetchall() for span in spans],
                held.expires - time.monotonic(),
            )

    def apply(self, session: str, change: Change) -> bool:
        with self._lock:
            held = self._find(session)
            if held is None or any(held.fields.get(name) != value for name, value in change.expect.items()):
                return False
            if change.queued and change.budget and self._queued() - held.queued + change.queued > change.budget:
                raise overloaded("max_queued_bytes")
            self._change_lists(session, change)
            held.fields = {name: value for name, value in (held.fields | change.put).items() if value is not None}
            if change.ttl is not None:
                held.expires = time.monotonic() + change.ttl
            if change.queued is not None:
                held.queued = change.queued
            if change.enqueue or change.finish:
                self._dequeue(session)
                held.fields.pop(FENCE, None)
            if change.finish:
                held.finished, held.queued = True, 0
            if change.enqueue:
                self._waiting[session] = time.monotonic()
        if change.enqueue:
            self._notify("queue", session)
        if change.notify:
            self._notify(change.notify, session)
        return True

    def delete(self, session: str) -> None:
        with self._lock:
            self._erase(session)
        self._notify("inputs", session)
        self._notify("results", session)

    def claim(self, worker: str, fence: bytes, lease: float) -> Claim | None:
        with self._lock:
            now = time.monotonic()
            stale = [session for session, heard in self._claimed.items() if now - heard >= lease]
            for session in [*stale, *self._waiting]:
                if held := self._find(session):
                    takeover = self._waiting.pop(session, None) is None
                    self._claimed[session] = now
                    held.fields[FENCE] = fence
                    return Claim(session, takeover)
            return None

    def heartbeat(self, worker: str, held: Mapping[str, bytes], *, load: int, lease: float, models: bytes) -> Pulse:
        with self._lock:
            now = time.monotonic()
            self._workers[worker], self._models = (now + lease, load), models
            self._sweep()
            lost = []
            for session, fence in held.items():
                if session in self._sessions and self._sessions[session].fields.get(FENCE) == fence:
                    self._claimed[session] = now
                else:
                    lost.append(session)
            return Pulse(lost, [load for name, (_, load) in self._workers.items() if name != worker])

    def overview(self, owner: str = "") -> Overview:
        with self._lock:
            self._sweep()
            owners = [held.owner for held in self._sessions.values() if not held.finished]
            now = time.monotonic()
            return Overview(
                epoch=self._epoch,
                models=self._models,
                workers=len(self._workers),
                sessions=len(owners),
                owned=owners.count(owner),
                queue_length=len(self._waiting) + len(self._claimed),
                waiting=len(self._waiting),
                oldest_wait=now - next(iter(self._waiting.values()), now),
                queued_bytes=self._queued(),
            )

    def subscribe(self, topics: Sequence[Topic], listener: Listener) -> None:
        self._listeners.append((topics, listener))

    def close(self) -> None:
        with self._lock:
            self._listeners = []
            self._sessions.clear()
            self._lists.close()

    def _change_lists(self, session: str, change: Change) -> None:
        try:
            with self._lists as lists:
                for name in change.clear:
                    lists.execute("DELETE FROM entries WHERE session = ? AND list = ?", (session, name))
                for name, entries in change.append.items():
                    rows = [(session, name, *entry) for entry in entries]
                    lists.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", rows)
                for name, key in change.trim.items():
                    lists.execute(
                        "DELETE FROM entries WHERE session = ? AND list = ? AND key < ?", (session, name, key)
                    )
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise overloaded("store_space") from error
            raise

    def _find(self, session: str) -> _Held | None:
        if session in self._sessions and self._sessions[session].expires <= time.monotonic():
            self._erase(session)
        return self._sessions.get(session)

    def _sweep(self) -> None:
        now = time.monotonic()
        for session in [session for session, held in self._sessions.items() if held.expires <= now]:
            self._erase(session)
        self._workers = {name: worker for name, worker in self._workers.items() if worker[0] > now}

    def _erase(self, session: str) -> None:
        self._dequeue(session)
        if self._sessions.pop(session, None):
            with self._lists as lists:
                lists.execute("DELETE FROM entries WHERE session = ?", (session,))

    def _dequeue(self, session: str) -> None:
        self._waiting.pop(session, None)
        self._claimed.pop(session, None)

    def _queued(self) -> int:
        return sum(held.queued for held in self._sessions.values())

    def _notify(self, topic: Topic, session: str) -> None:
        for topics, listener in self._listeners:
            if topic in topics:
                listener(topic, session)
