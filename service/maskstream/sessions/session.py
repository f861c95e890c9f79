"""All that a caller can do with one session."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from maskstream.errors import (
    ConflictError,
    FrameConflictError,
    InputError,
    MaskstreamError,
    OverloadedError,
    ResultsExpiredError,
    UnavailableError,
)
from maskstream.ndjson import line
from maskstream.options import LAST_INDEX, SessionOptions, SessionUpdate
from maskstream.records import EndRecord, ErrorRecord, SessionStatus
from maskstream.sessions.blob import stored_video
from maskstream.sessions.focus import check_focus, refocus
from maskstream.sessions.frames import Arrival
from maskstream.sessions.handle import Handle, View
from maskstream.sessions.layout import (
    FRAME_SLOT,
    HEADERS,
    RESULTS,
    VIDEO,
    closing_change,
    result_index,
    result_key,
)
from maskstream.sessions.store import Change, Span
from maskstream.sessions.upload import Upload
from maskstream.video import VideoFile

_PAGE = 64  # Records in one read.


class Session:
    """A caller's hold on a session. All of the session is in the store, so any frontend can make another."""

    def __init__(self, handle: Handle) -> None:
        self.id = handle.id
        self.options = handle.spec.options
        self._handle = handle
        self._sent = 0  # How many frames the store has confirmed to this caller.
        self._ended = False
        self._reading: int | None = None  # The frame that this caller's own `results` has reached.
        self._read_on = asyncio.Event()

    async def put_frame(
        self, index: int, data: bytes, time: float | None = None, raw_size: tuple[int, int] | None = None
    ) -> bytes:
        """Send a frame and return its record, as a line of JSON."""
        await self.send_frame(index, data, time, raw_size)
        with self._handle.watching() as wait:
            while True:
                view = await self._handle.view(Span(RESULTS, result_key(index, FRAME_SLOT)))
                _check_kept(view, index)
                if index < view.outcome.next_index:
                    return view.spans[0][0][1]
                view.check_sound()
                if index >= view.intake.next_index:
                    raise FrameConflictError("The store lost its last frames.", next_index=view.intake.next_index)
                await wait()

    async def send_frame(
        self, index: int, data: bytes, time: float | None = None, raw_size: tuple[int, int] | None = None
    ) -> None:
        """Store a JPEG or PNG, or RGB bytes of the height and width `raw_size`. Waits while the backlog is full."""
        handle, spec = self._handle, self._handle.spec
        handle.settings.check("max_frame_bytes", len(data), "bytes in a frame")
        frame = await asyncio.to_thread(Arrival.inspect, index, data, time, raw_size, spec)
        # A caller who reads slowly is slowed too, before its unread records leave the window.
        while self._reading is not None and index - self._reading >= spec.window // 2 and index <= self._sent:
            self._read_on.clear()
            await self._read_on.wait()
        with handle.watching() as wait:
            while True:
                view = await handle.view(Span(HEADERS, min(index, LAST_INDEX)))
                _check_kept(view, index)
                if frame.is_repeat(view):
                    break
                try:
                    if not frame.fits(view, spec):
                        await wait()
                    elif await handle.swap(view, *frame.admit(view, spec, handle.settings.max_queued_bytes)):
                        break
                except OverloadedError:
                    if not view.backlog:
                        raise
                    await wait()
        self._sent = max(self._sent, index + 1)

    async def put_video(self, chunks: AsyncIterable[bytes], size: int | None = None) -> None:
        """Store a file as the session's whole input, or refuse it and keep nothing. The work then goes on alone."""
        await Upload(self._handle).receive(chunks, size)

    async def use_file(self, path: Path) -> None:
        """Like `put_video`, for a worker in this process to read in place. Never pass a path from a remote caller."""
        await Upload(self._handle).point_at(path)

    async def update(self, update: SessionUpdate) -> SessionStatus:
        while True:
            view = await self._handle.view()
            view.check_open()
            intake = refocus(view.intake, update)
            check_focus(intake.focus, self._handle.settings)
            if await self._handle.swap(view, intake, Change()):
                return await self.status()

    async def end(self) -> None:
        """There are no more frames. Those that were sent still get their records."""
        while not (view := await self._handle.view()).intake.ended and not view.outcome.closing:
            if view.intake.next_index < self._sent:
                raise _rolled_back()
            if view.intake.kind is None:
                change = closing_change(self._handle.spec, view.outcome.but(closing=EndRecord(frames=0)))
                change.clear = [VIDEO]  # Of an upload that is still arriving.
            else:
                change = Change(ttl=self._handle.spec.ttl("busy"), notify="inputs")
            if await self._handle.swap(view, view.intake.but(ended=True), change):
                break
        self._ended = True

    async def delete(self) -> None:
        await self._handle.link.call(self._handle.link.store.delete, self.id)

    async def status(self) -> SessionStatus:
        view = await self._handle.view()
        intake, outcome = view.intake, view.outcome
        return SessionStatus(
            id=self.id,
            kind=intake.kind,
            state=_state(view),
            ended=intake.ended,
            options=self.options,
            expressions=intake.focus.expressions,
            progress=outcome.progress,
            frames=outcome.frames,
            next_index=max(intake.next_index, outcome.next_index),
            last_time=intake.last_time,
            first_available=outcome.first_available,
            expires_at=datetime.now(UTC) + timedelta(seconds=view.ttl),
            error=outcome.closing if isinstance(outcome.closing, ErrorRecord) else None,
        )

    async def options_now(self) -> SessionOptions:
        """With the sentences and prompts that updates have given it."""
        focus = (await self._handle.view()).intake.focus
        return self.options.model_copy(update={"expressions": [*focus.expressions.values()], "prompts": focus.prompts})

    async def video(self) -> VideoFile:
        """The stored upload. Reading it blocks."""
        intake = (await self._handle.view()).intake
        if intake.kind != "video":
            raise ConflictError("The session has no uploaded video.")
        return stored_video(self._handle.spec, intake, self._handle.fetch)

    async def results(self, start: int = 0) -> AsyncGenerator[bytes]:
        """Lines of NDJSON, some at a time: `start`, all that follows frame `start - 1`, and `end` or `error`.

        An error before the first line is raised, so that an adapter can still answer with its status. So is
        `UnavailableError` at any time, because the session goes on and the caller can come back for the rest.
        """
        begun = False
        try:
            async with aclosing(self._follow(start)) as pieces:
                async for lines in pieces:
                    begun = True
                    yield lines
        except MaskstreamError as error:
            if not begun or isinstance(error, UnavailableError):
                raise
            yield line(ErrorRecord.of(error))
        finally:
            self._reach(None)

    async def _follow(self, start: int) -> AsyncGenerator[bytes]:
        if start < 0:
            raise InputError("Results start from frame 0 or later.")
        key, opened = result_key(min(start, LAST_INDEX)), False
        with self._handle.watching() as wait:
            while True:
                self._reach(result_index(key))
                sent, ended = self._sent, self._ended
                view = await self._handle.view(Span(RESULTS, key, _PAGE))
                _check_kept(view, result_index(key))
                outcome, (entries,) = view.outcome, view.spans
                if not outcome.closing and (view.intake.next_index < sent or view.intake.ended < ended):
                    raise _rolled_back()
                if not outcome.start:
                    view.check_sound()
                lines = [line(outcome.start)] if outcome.start and not opened else []
                lines += [record for _, record in entries]
                caught_up = len(entries) < _PAGE
                if caught_up and outcome.closing:
                    yield b"".join([*lines, line(outcome.closing)])
                    return
                if lines:
                    opened = True
                    yield b"".join(lines)
                if entries:
                    key = entries[-1][0] + 1
                    self._reach(result_index(key))
                if caught_up:
                    await wait()

    def _reach(self, index: int | None) -> None:
        self._reading = index
        self._read_on.set()


def _state(view: View) -> Literal["open", "queued", "running", "done", "failed"]:
    if view.outcome.closing:
        return "failed" if isinstance(view.outcome.closing, ErrorRecord) else "done"
    if not view.has_work:
        return "open"
    return "running" if view.claimed and view.outcome.start else "queued"


def _check_kept(view: View, index: int) -> None:
    first = view.outcome.first_available
    if index < first:
        raise ResultsExpiredError(
            f"Frame {index} is no longer kept; the first that is, is {first}.", first_available=first
        )


def _rolled_back() -> UnavailableError:
    return UnavailableError("The store lost its last writes. Resume the session, and go on from its `next_index`.")
