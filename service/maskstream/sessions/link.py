"""The store as the event loop sees it: calls that do not block, and news that can be awaited."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial

from maskstream.errors import OverloadedError, SessionLostError, SessionNotFoundError, UnavailableError
from maskstream.sessions.store import Store, Topic

OUTAGE_PATIENCE = 20
"""Seconds for which work under way rides out a store that is down, as while Redis restarts."""


class Link:
    def __init__(self, store: Store) -> None:
        self.store = store
        # Threads of its own, so that decoding and exports cannot hold up the store's short calls.
        self._threads = ThreadPoolExecutor(16, thread_name_prefix="store")
        self._waiters: dict[str, set[Callable[[], object]]] = {}
        store.subscribe(["results"], self._hear)

    def call[**Arguments, Result](
        self, function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> asyncio.Future[Result]:
        return asyncio.wrap_future(self._threads.submit(function, *args, **kwargs))

    async def call_patiently[Result](self, function: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + OUTAGE_PATIENCE
        while True:
            try:
                return await self.call(function)
            except UnavailableError as error:
                if isinstance(error, OverloadedError) or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(0.25)

    async def clean_up(self, function: Callable[[], object]) -> None:
        """Make a call even if the caller is being cancelled. Should the store be down, expiry does its job."""

        def attempt() -> None:
            with suppress(UnavailableError):
                function()

        await asyncio.shield(self.call(attempt))

    async def missing(self, session: str) -> SessionNotFoundError:
        """Why a session is not there. Its id begins with the epoch of the store that made it."""
        if session.startswith((await self.call(self.store.overview)).epoch):
            return not_found()
        return SessionLostError("The session store lost its data, and this session with it. Start a new session.")

    @contextmanager
    def news(self, session: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever the session's results may have changed."""
        event = asyncio.Event()
        wake = partial(asyncio.get_running_loop().call_soon_threadsafe, event.set)
        self._waiters.setdefault(session, set()).add(wake)
        try:
            yield event
        finally:
            self._waiters[session].remove(wake)
            if not self._waiters[session]:
                del self._waiters[session]

    def _hear(self, topic: Topic, session: str | None) -> None:
        for name in list(self._waiters) if session is None else [session]:
            for wake in list(self._waiters.get(name, ())):
                with suppress(RuntimeError):  # Its loop has closed.
                    wake()


def not_found() -> SessionNotFoundError:
    return SessionNotFoundError("There is no such session: it never existed, was deleted, or has expired.")
