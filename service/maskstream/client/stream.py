"""A source of frames and the results that come back for it, flowing at once."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from maskstream.client.live import AsyncSession, Prompts
from maskstream.client.results import AsyncResults
from maskstream.client.service import Service
from maskstream.client.sources import Source, is_feed, read_source
from maskstream.errors import ConflictError
from maskstream.options import SessionOptions
from maskstream.records import EndRecord, Record


class AsyncStream(AsyncResults):
    def __init__(self, service: Service, source: Source, options: SessionOptions) -> None:
        super().__init__(self._run(source, service.patience))
        self._session = AsyncSession(service, options)
        self._sender: asyncio.Task[None] | None = None
        self._stopping = asyncio.Event()
        self.skipped = 0
        """A camera's frames that were never sent, because the service was out of reach or far behind."""

    @property
    def lag(self) -> float:
        """Seconds from sending the last answered frame to its record."""
        return self._session.lag if self._sender else 0.0

    async def update(self, *expressions: str, prompts: Prompts = ()) -> None:
        """As `AsyncSession.update`. Frames are sent a little ahead, and those already sent are not affected."""
        if self._sender is None:
            raise ConflictError("The stream has not begun. Give its first sentences and prompts to `stream`.")
        await self._session.update(*expressions, prompts=prompts)

    async def stop(self) -> None:
        """Read no more of the source. The results run on to their end, and a named session can be resumed."""
        self._stopping.set()

    async def _run(self, source: Source, patience: float) -> AsyncGenerator[Record]:
        async with self._session:
            self._sender = asyncio.create_task(self._send_until_stopped(source, patience))
            try:
                while not isinstance(record := await self._session.receive(), EndRecord):
                    yield record
                yield record
            finally:
                self._sender.cancel()

    async def _send_until_stopped(self, source: Source, patience: float) -> None:
        sending = asyncio.create_task(self._send(source, patience))
        stopping = asyncio.create_task(self._stopping.wait())
        try:
            done, _ = await asyncio.wait([sending, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            sending.cancel()
            stopping.cancel()
        if sending in done and isinstance(error := sending.exception(), Exception):
            await self._session.close_with(error)
        elif sending in done or self._session.options.name is None:
            self._session.send_end()
        else:
            await self._session.close_with(EndRecord(frames=self._session.next_index))

    async def _send(self, source: Source, patience: float) -> None:
        may_skip = is_feed(source) and self._session.options.latest_only
        async with aclosing(read_source(source, self._session, patience)) as frames:
            async for image, time in frames:
                if may_skip and self._session.is_full:
                    self.skipped += 1
                else:
                    await self._session.send(image, time)
