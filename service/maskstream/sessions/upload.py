"""Taking in a video file. No worker hears of it until it is whole and known to be a video."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterable, AsyncIterator
from functools import partial
from pathlib import Path

from maskstream.errors import ConflictError, InvalidVideoError, SenderStalledError
from maskstream.sessions.blob import stored_video
from maskstream.sessions.handle import Handle, View
from maskstream.sessions.layout import CHUNK_BYTES, CLOSED, INTAKE, UPLOAD, VIDEO, Intake
from maskstream.sessions.link import Link
from maskstream.sessions.store import Change, overloaded
from maskstream.settings import Settings


async def check_room(link: Link, settings: Settings, size: int) -> None:
    """Refuse an upload of a declared size before any of it is read."""
    settings.check("max_upload_bytes", size, "bytes in a file")
    settings.check("max_queued_bytes", size, "bytes waiting in the service")
    if (await link.call(link.store.overview)).queued_bytes + size > settings.max_queued_bytes:
        raise overloaded("max_queued_bytes")


class Upload:
    """One attempt. If it fails, the session is as it was; a later attempt takes the place of one that hangs."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._mine = {UPLOAD: secrets.token_hex(8).encode()}

    async def receive(self, chunks: AsyncIterable[bytes], size: int | None) -> None:
        handle = self._handle
        try:
            await self._begin()
            await check_room(handle.link, handle.settings, size or 0)
            await self._accept(Intake(received=await self._store(chunks)))
        except BaseException:
            undo = Change(self._mine, put={UPLOAD: None}, clear=[VIDEO], queued=0, ttl=handle.spec.ttl("idle"))
            await handle.link.clean_up(partial(handle.link.store.apply, handle.id, undo))
            raise

    async def point_at(self, path: Path) -> None:
        await self._begin()
        await self._accept(Intake(path=os.fsencode(path)))

    async def _begin(self) -> None:
        while True:
            expect = {INTAKE: (await self._view()).intake_bytes, CLOSED: None}
            ttl = self._handle.spec.ttl("uploading")
            if await self._handle.apply(Change(expect, put={**self._mine}, clear=[VIDEO], queued=0, ttl=ttl)):
                return

    async def _store(self, pieces: AsyncIterable[bytes]) -> int:
        handle, stored = self._handle, 0
        async for chunk in self._chunks(pieces):
            change = Change(
                self._mine,
                append={VIDEO: [(stored // CHUNK_BYTES, chunk)]},
                queued=stored + len(chunk),
                budget=handle.settings.max_queued_bytes,
                ttl=handle.spec.ttl("uploading"),
            )
            if not await handle.apply(change):
                raise await self._superseded()
            stored += len(chunk)
        if not stored:
            raise InvalidVideoError("The file is empty.")
        return stored

    async def _chunks(self, pieces: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Whatever the sender's pieces, every chunk but the last is `CHUNK_BYTES` long."""
        settings, remaining, buffer, size = self._handle.settings, aiter(pieces), bytearray(), 0
        while True:
            try:
                async with asyncio.timeout(settings.stall_timeout):
                    piece = await anext(remaining, None)
            except TimeoutError:
                raise SenderStalledError(f"The upload sent nothing for {settings.stall_timeout:g} s.") from None
            if piece is None:
                break
            size += len(piece)
            settings.check("max_upload_bytes", size, "bytes in a file")
            buffer += piece
            while len(buffer) >= CHUNK_BYTES:
                yield bytes(buffer[:CHUNK_BYTES])
                del buffer[:CHUNK_BYTES]
        if buffer:
            yield bytes(buffer)

    async def _accept(self, file: Intake) -> None:
        handle = self._handle
        info = await asyncio.to_thread(stored_video(handle.spec, file, handle.fetch).probe)
        size = info.height, info.width
        while True:
            view = await self._view()
            view.intake.focus.check_within(size)
            intake = view.intake.but(
                kind="video", ended=True, size=size, total=info.total, received=file.received, path=file.path
            )
            change = Change(self._mine, put={UPLOAD: None}, ttl=handle.spec.ttl("busy"), enqueue=True)
            if await handle.swap(view, intake, change):
                return
            if not await handle.apply(Change(self._mine)):
                raise await self._superseded()

    async def _view(self) -> View:
        view = await self._handle.view()
        view.check_open()
        if view.intake.kind == "live":
            raise ConflictError("The session has had live frames, so it cannot take a video.")
        return view

    async def _superseded(self) -> ConflictError:
        await self._view()
        return ConflictError("A later upload to this session took the place of this one.")
