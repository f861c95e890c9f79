"""One session in the store, as a frontend reads it, changes it and waits on it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from maskstream.errors import NoWorkerError, SessionEndedError
from maskstream.records import ErrorRecord
from maskstream.sessions.layout import CLOSED, INTAKE, OUTCOME, Intake, Outcome, Spec
from maskstream.sessions.link import Link, not_found
from maskstream.sessions.store import FENCE, Change, Entry, Span
from maskstream.settings import Settings

_RECHECK = 2.0  # Nothing announces an expiry, so a waiter looks again this often.


@dataclass(frozen=True)
class View:
    """A session at one moment."""

    intake: Intake
    intake_bytes: bytes
    outcome: Outcome
    spans: list[list[Entry]]
    ttl: float
    claimed: bool

    @property
    def backlog(self) -> int:
        """Live frames that await their records."""
        return self.intake.next_index - self.outcome.next_index

    @property
    def has_work(self) -> bool:
        return self.outcome.closing is None and (self.intake.ended or self.backlog > 0)

    def check_sound(self) -> None:
        if isinstance(self.outcome.closing, ErrorRecord):
            raise self.outcome.closing.error()

    def check_open(self) -> None:
        self.check_sound()
        if self.intake.ended:
            why = "already has its video" if self.intake.kind == "video" else "has ended"
            raise SessionEndedError(f"The session {why}, and takes no more input.")


@dataclass(frozen=True)
class Handle:
    link: Link
    settings: Settings
    id: str
    spec: Spec

    async def view(self, *spans: Span) -> View:
        read = partial(self.link.store.read, self.id, (INTAKE, OUTCOME, FENCE), spans)
        snapshot = await self.link.call_patiently(read)
        if snapshot is None:
            raise await self.link.missing(self.id)
        fields = snapshot.fields
        intake, outcome = Intake.model_validate_json(fields[INTAKE]), Outcome.model_validate_json(fields[OUTCOME])
        return View(intake, fields[INTAKE], outcome, snapshot.spans, snapshot.ttl, FENCE in fields)

    def fetch(self, span: Span) -> list[Entry]:
        """Blocks."""
        snapshot = self.link.store.read(self.id, (), [span])
        if snapshot is None or not snapshot.spans[0]:
            raise not_found()
        return snapshot.spans[0]

    async def apply(self, change: Change) -> bool:
        return await self.link.call_patiently(partial(self.link.store.apply, self.id, change))

    async def swap(self, seen: View, intake: Intake, change: Change) -> bool:
        """Replace the intake and make a change, unless someone else has got there since `seen`."""
        change.expect = {**change.expect, INTAKE: seen.intake_bytes, CLOSED: None}
        change.put[INTAKE] = intake.dump()
        # A change that went through but whose reply was lost fails when it is sent again.
        return await self.apply(change) or (await self.view()).intake == intake

    @contextmanager
    def watching(self) -> Iterator[Callable[[], Awaitable[None]]]:
        """Gives a function that waits for a reason to look again, and gives up on work that no worker takes."""
        with self.link.news(self.id) as news:
            quiet_since = time.monotonic()

            async def wait() -> None:
                nonlocal quiet_since
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(_RECHECK, self.settings.worker_timeout)):
                        await news.wait()
                if news.is_set():
                    news.clear()
                elif time.monotonic() - quiet_since >= self.settings.worker_timeout:
                    await self._check_served()
                else:
                    return
                quiet_since = time.monotonic()

            yield wait

    async def _check_served(self) -> None:
        view = await self.view()
        if view.has_work and not (view.claimed and (await self.link.call(self.link.store.overview)).workers):
            raise NoWorkerError(f"No worker took up the session within {self.settings.worker_timeout:g} s.")
