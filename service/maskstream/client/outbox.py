"""What a live session has sent and may have to send again."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass

from maskstream.errors import ConflictError, SessionLostError
from maskstream.v1 import segmenter_pb2 as pb

REPLAY_SECONDS = 10.0
"""How long a frame is kept after its answer. A Redis that loses power forgets its last second or two."""


@dataclass
class _Item:
    index: int
    """The frame's index, or that of the frame which follows the message."""
    request: pb.TrackRequest
    added: float


class Outbox:
    def __init__(self, next_index: int = 0) -> None:
        self.next_index = next_index
        self._first_index = next_index
        self._waiting: deque[_Item] = deque()
        self._answered: deque[tuple[float, _Item]] = deque()
        self._connection: asyncio.Queue[pb.TrackRequest] = asyncio.Queue()

    def add(self, request: pb.TrackRequest) -> None:
        # An update that no frame follows does nothing, and a session that has ended would refuse it.
        while request.HasField("end") and self._waiting and self._waiting[-1].request.HasField("update"):
            self._waiting.pop()
        self._waiting.append(_Item(self.next_index, request, time.monotonic()))
        if request.HasField("frame"):
            request.frame.index = self.next_index
            self.next_index += 1
        self._connection.put_nowait(request)

    def answer(self, index: int) -> float:
        """Note that this frame's record has come, and return the seconds that it took."""
        self._check_ours(index + 1)
        now = time.monotonic()
        while self._waiting and self._waiting[0].index <= index:
            self._answered.append((now, self._waiting.popleft()))
        while self._answered[0][0] < now - REPLAY_SECONDS:
            self._first_index = self._answered.popleft()[1].index + 1
        return now - self._answered[-1][1].added

    def resend(self, next_index: int) -> AsyncIterator[pb.TrackRequest]:
        """For a new connection: all that a service at this frame may lack, then whatever is added."""
        self._check_ours(next_index)
        if next_index < self._first_index:
            raise SessionLostError(f"The service forgot the frames from {next_index} on, which are too old to resend.")
        self._connection = asyncio.Queue()
        for item in (*(item for _, item in self._answered), *self._waiting):
            if item.index >= next_index:
                self._connection.put_nowait(item.request)
        return _drain(self._connection)

    def _check_ours(self, next_index: int) -> None:
        if next_index > self.next_index:
            raise ConflictError("Something else is sending frames to this session.")


async def _drain(requests: asyncio.Queue[pb.TrackRequest]) -> AsyncIterator[pb.TrackRequest]:
    while True:
        yield await requests.get()
