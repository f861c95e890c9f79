"""The store that any number of frontends and workers share. Each call is one run of `redis_store.lua`."""

import json
import logging
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

import redis

from maskstream.errors import UnavailableError
from maskstream.sessions.store import Change, Claim, Listener, Overview, Pulse, Snapshot, Span, Store, Topic, overloaded

logger = logging.getLogger(__name__)

QUEUE = "maskstream:queue"
"""A stream with one entry for each unfinished session that has had input. Its length is the load to scale on."""

_TIMEOUT = 10
_RECONNECT_PAUSE = 0.25


class RedisStore(Store):
    def __init__(self, url: str) -> None:
        pool = redis.BlockingConnectionPool.from_url(
            url, protocol=2, max_connections=128, socket_timeout=_TIMEOUT, socket_connect_timeout=3
        )
        self._redis = redis.Redis.from_pool(pool)
        self._script = self._redis.register_script((files(__package__) / "redis_store.lua").read_bytes())
        # Channels, unlike keys, are shared by all the databases of a server.
        self._channels = f"maskstream:{pool.connection_kwargs.get('db', 0)}:"
        self._closed = threading.Event()
        self._reachable = True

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
        limits = {"most": most, "most_owned": most_owned}
        return self._run("create", session=session, put=fields, owner=owner, name=name, ttl=_ms(ttl), **limits).decode()

    def read(self, session: str, fields: Sequence[str], spans: Sequence[Span] = ()) -> Snapshot | None:
        # Keys travel as text, because Lua's numbers hold only 53 bits.
        wanted = [(name, str(start), limit) for name, start, limit in spans]
        reply = self._run("read", session=session, fields=fields, spans=wanted)
        if reply is None:
            return None
        ttl, values, lists = reply
        return Snapshot(
            {name: value for name, value in zip(fields, values, strict=True) if value is not None},
            [[(int(key.partition(b"-")[0]), value) for key, (_, value) in entries] for entries in lists],
            ttl / 1000,
        )

    def apply(self, session: str, change: Change) -> bool:
        request = vars(change) | {
            "expect": _false_for_none(change.expect),
            "put": _false_for_none(change.put),
            "append": {name: [(str(key), value) for key, value in new] for name, new in change.append.items()},
            "trim": {name: str(key) for name, key in change.trim.items()},
            "ttl": None if change.ttl is None else _ms(change.ttl),
        }
        return bool(self._run("apply", session=session, **_false_for_none(request)))

    def delete(self, session: str) -> None:
        self._run("delete", session=session)

    def claim(self, worker: str, fence: bytes, lease: float) -> Claim | None:
        reply = self._run("claim", worker=worker, fence=fence, lease=_ms(lease))
        return reply and Claim(reply[0].decode(), bool(reply[1]))

    def heartbeat(self, worker: str, held: Mapping[str, bytes], *, load: int, lease: float, models: bytes) -> Pulse:
        lost, peers = self._run("heartbeat", worker=worker, held=held, load=load, lease=_ms(lease), models=models)
        return Pulse([session.decode() for session in lost], peers)

    def overview(self, owner: str = "") -> Overview:
        epoch, *rest = self._run("overview", owner=owner, epoch=secrets.token_hex(4))
        overview = Overview(epoch.decode(), *rest)
        return overview._replace(oldest_wait=overview.oldest_wait / 1000)

    def subscribe(self, topics: Sequence[Topic], listener: Listener) -> None:
        def listen() -> None:
            while not self._closed.is_set():
                # Closing the store closes the socket under the reader, which then fails in several ways.
                with suppress(redis.RedisError, OSError, ValueError, AttributeError):
                    self._listen(topics, listener)
                self._closed.wait(_RECONNECT_PAUSE)

        threading.Thread(target=listen, name="store-listener", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._redis.close()

    def _listen(self, topics: Sequence[Topic], listener: Listener) -> None:
        """Pass on messages until the connection breaks or stops answering."""
        channels = {(self._channels + topic).encode(): topic for topic in topics}
        with self._redis.pubsub() as connection:
            connection.subscribe(*channels)
            heard = time.monotonic()
            while not self._closed.is_set() and time.monotonic() - heard < _TIMEOUT:
                message = connection.get_message(timeout=_TIMEOUT / 3)
                if message is None:
                    connection.ping()
                    continue
                heard = time.monotonic()
                if message["type"] == "message":
                    listener(channels[message["channel"]], message["data"].decode())
                elif message["type"] == "subscribe":
                    listener(channels[message["channel"]], None)

    def _run(self, operation: str, **request: Any) -> Any:
        values: list[bytes] = []

        def position(value: bytes) -> int:
            values.append(value)
            return len(values) + 1

        header = json.dumps({"operation": operation, "channels": self._channels, **request}, default=position)
        try:
            reply = self._script(args=[header, *values])
        except redis.RedisError as error:
            if str(error).startswith("FULL "):
                raise overloaded(str(error).split()[1]) from None
            if self._reachable:
                logger.error("Redis failed: %s", error)
            self._reachable = False
            raise UnavailableError("The session store cannot be reached.") from error
        if not self._reachable:
            logger.info("Redis answers again")
        self._reachable = True
        return reply


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


def _false_for_none(values: Mapping[str, Any]) -> dict[str, Any]:
    """Lua takes JSON's null for true."""
    return {name: False if value is None else value for name, value in values.items()}
