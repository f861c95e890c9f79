"""A live session: pictures in, records out, in order."""

import asyncio
import math
from collections.abc import Sequence
from typing import Any, Self

from maskstream.client.connection import Connection
from maskstream.client.pictures import Picture, encode
from maskstream.client.service import Service
from maskstream.errors import InputError, SessionEndedError
from maskstream.options import Prompt, SessionOptions, SessionUpdate, parse
from maskstream.records import DroppedRecord, EndRecord, FrameRecord, Record
from maskstream.rpc.messages import update_message
from maskstream.v1 import segmenter_pb2 as pb

WINDOW = 16
"""How many frames may be sent ahead of the reader: enough to hide the round trip."""
LATEST_ONLY_WINDOW = 64
"""Frames to be dropped gather while a keyframe is worked on."""
CLOSING_SECONDS = 2.0

Prompts = Sequence[Prompt | dict[str, Any]]


class AsyncSession:
    """Use it in `async with`. Leaving ends the session, unless it has a name by which to resume it."""

    def __init__(self, service: Service, options: SessionOptions) -> None:
        self._service = service
        self.options = options
        self._window = LATEST_ONLY_WINDOW if options.latest_only else WINDOW
        self._room = asyncio.Semaphore(self._window)
        self._turn = asyncio.Lock()
        self._failure: Exception | None = None

    async def __aenter__(self) -> Self:
        self._connection = Connection(self._service, self.options)
        self._task = asyncio.create_task(self._connection.run())
        try:
            opened = await self._connection.opened
        except BaseException:
            self._task.cancel()
            raise
        self.id = opened.session
        self.last_time = opened.last_time if opened.HasField("last_time") else None
        """The latest time given to a frame, perhaps before the session was resumed."""
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            if self.options.name is None:
                self.send_end()
            if self._connection.ended:
                await asyncio.wait([self._task], timeout=CLOSING_SECONDS)
        finally:
            self._task.cancel()
        await asyncio.wait([self._task])

    @property
    def next_index(self) -> int:
        return self._connection.outbox.next_index

    @property
    def lag(self) -> float:
        """Seconds from sending the last answered frame to its record."""
        return self._connection.lag

    @property
    def is_full(self) -> bool:
        """Whether `send` would wait."""
        return self._room.locked()

    async def track(self, picture: Picture, time: float | None = None) -> FrameRecord:
        """The objects on the next picture: an RGB array, or the bytes of a JPEG or PNG file."""
        async with self._turn:
            if self._failure:
                raise self._failure
            index = await self.send(await asyncio.to_thread(encode, picture), time)
            while True:
                record = await self.receive()
                if isinstance(record, FrameRecord) and record.index == index:
                    return record

    async def update(self, *expressions: str, prompts: Prompts = ()) -> None:
        """From the next frame sent, look for these sentences, and also track these prompts. Ids carry on.

        Prompts alone leave the sentences as they are. With no arguments, every object is returned again.
        """
        sentences = list(expressions) if expressions or not prompts else None
        update = parse(SessionUpdate, expressions=sentences, prompts=list(prompts))
        if start := self._connection.start:
            for prompt in update.prompts:
                prompt.check_within((start.height, start.width))
        message = update_message(update)
        # With its frame named, a prompt that is sent twice counts once.
        for sent in message.prompts:
            if not sent.HasField("frame"):
                sent.frame = self.next_index
        if not self._connection.ended:
            self._connection.send(pb.TrackRequest(update=message))

    async def end(self) -> EndRecord:
        """Say that no more frames will come, and wait for the closing record."""
        async with self._turn:
            self.send_end()
            while not isinstance(record := await self.receive(), EndRecord):
                pass
            return record

    async def send(self, image: bytes, time: float | None) -> int:
        """Send a frame without waiting for its record, and return its index."""
        if self._connection.ended:
            raise SessionEndedError("The session has ended.")
        if time is not None and not (self.last_time or 0) <= time < math.inf:
            raise InputError(f"A frame's time must be {self.last_time or 0:g} s or later, not {time:g}.")
        await self._room.acquire()
        self.last_time = self.last_time if time is None else time
        self._connection.send(pb.TrackRequest(frame=pb.Frame(image=image, time=time)))
        return self.next_index - 1

    def send_end(self) -> None:
        if not self._connection.ended:
            self._connection.send(pb.TrackRequest(end=pb.End()))

    async def close_with(self, last: EndRecord | Exception) -> None:
        """Once the frames sent have been received, give the reader this, and leave the session open."""
        for _ in range(self._window):
            await self._room.acquire()
        self._connection.inbox.put_nowait(last)

    async def receive(self) -> Record:
        item = self._failure or await self._connection.inbox.get()
        if isinstance(item, Exception):
            self._failure = item
            raise item
        if isinstance(item, FrameRecord | DroppedRecord):
            self._room.release()
        elif isinstance(item, EndRecord):
            self._failure = SessionEndedError("The session has ended.")
        return item
