"""What HTTP and gRPC share: the sessions, access, readiness, the account of each call, and the drain."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from maskstream import metrics
from maskstream.access import Access
from maskstream.errors import MaskstreamError, UnavailableError
from maskstream.sessions import Sessions
from maskstream.settings import Settings

logger = logging.getLogger(__name__)

_CLEAN_UP_SECONDS = 5


@dataclass
class Call:
    """One request, as the metrics and the log will tell it."""

    protocol: str
    route: str | None = None
    """None for probes and pages, which are left out of both."""
    session: str | None = None
    code: str = "ok"
    routine: bool = False
    """Success is logged only at the debug level."""


class Frontend:
    def __init__(self, sessions: Sessions, settings: Settings, models_loaded: Callable[[], bool]) -> None:
        self.sessions = sessions
        self.settings = settings
        self._models_loaded = models_loaded
        self._access = Access(settings)
        self._draining = asyncio.Event()
        self._closing = asyncio.Event()
        self._idle = asyncio.Event()
        self._calls = 0

    async def ready(self) -> bool:
        return not self._draining.is_set() and self._models_loaded() and await self.sessions.ready()

    def admit(self, headers: Mapping[str, str]) -> str:
        """The owner of the caller's sessions. Call this before reading a body."""
        owner = self._access.owner(headers)
        if self._draining.is_set():
            raise _stopping()
        return owner

    @asynccontextmanager
    async def handling(self, call: Call) -> AsyncIterator[None]:
        """Accounts for the call, ends it on `close`, and lets out only errors fit for a caller."""
        started = time.perf_counter()
        self._calls += 1
        self._idle.clear()
        try:
            async with alongside(partial(_stop_at, self._closing)):
                yield
        except MaskstreamError as error:
            call.code = error.code
            raise
        except asyncio.CancelledError:
            call.code = "cancelled"
            raise
        except Exception:
            call.code = MaskstreamError.code
            logger.exception("A request failed", extra={"session": call.session, "route": call.route})
            raise MaskstreamError("The service failed. Its log says why.") from None
        finally:
            _account(call, time.perf_counter() - started)
            self._calls -= 1
            if not self._calls:
                self._idle.set()

    async def stop_at_drain(self) -> NoReturn:
        """For running `alongside` a stream that its caller can resume elsewhere, which need not hold up a drain."""
        await _stop_at(self._draining)

    async def drain(self) -> None:
        """Refuses new calls, and gives the others time to finish."""
        self._draining.set()
        await self._until_idle(self.settings.drain_timeout)

    async def close(self) -> None:
        """Ends the calls that remain and waits while they erase their sessions, which stopping a server would not."""
        self._closing.set()
        await self._until_idle(_CLEAN_UP_SECONDS)

    async def _until_idle(self, seconds: float) -> None:
        if self._calls:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), seconds)


@asynccontextmanager
async def alongside(companion: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """Runs `companion` for as long as the block runs. If it raises, the block is cancelled and its error goes on.

    The block is cancelled once, so that what it awaits while cleaning up still runs.
    """

    async def run() -> None:
        await companion()

    try:
        async with asyncio.TaskGroup() as group:
            task = group.create_task(run())
            yield
            task.cancel()
    except ExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__


async def _stop_at(event: asyncio.Event) -> NoReturn:
    await event.wait()
    raise _stopping()


def _stopping() -> UnavailableError:
    return UnavailableError("This frontend is shutting down. Try again.")


def _account(call: Call, seconds: float) -> None:
    if call.route is None:
        return
    metrics.REQUESTS.labels(call.protocol, call.route, call.code).inc()
    metrics.REQUEST_SECONDS.labels(call.protocol, call.route).observe(seconds)
    facts = {"protocol": call.protocol, "route": call.route, "session": call.session, "code": call.code}
    level = logging.DEBUG if call.routine and call.code == "ok" else logging.INFO
    logger.log(level, "request", extra=facts | {"seconds": round(seconds, 3)})
