"""A live session's link to the service: one `Track` call after another, for as long as the session lasts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

import grpc

from maskstream.client.outbox import Outbox
from maskstream.client.results import Cursor
from maskstream.client.service import Attempts, Service, unreachable
from maskstream.errors import (
    FrameConflictError,
    LimitError,
    MaskstreamError,
    SessionEndedError,
    UnavailableError,
    error_from,
)
from maskstream.options import SessionOptions
from maskstream.records import DroppedRecord, EndRecord, ErrorRecord, FrameRecord, Record, StartRecord
from maskstream.rpc.messages import options_message, to_record
from maskstream.v1 import segmenter_pb2 as pb
from maskstream.v1.segmenter_pb2_grpc import SegmenterStub

SILENCE = 15.0
"""Seconds that an answer may take before the connection counts as dead. A host that vanishes sends no reset."""


class Connection:
    def __init__(self, service: Service, options: SessionOptions) -> None:
        self._service = service
        self._options = options
        self._attempts = Attempts(service.targets, service.patience)
        self._cursor = Cursor()
        self._deadline: asyncio.Timeout | None = None
        self.outbox = Outbox()
        self.inbox: asyncio.Queue[Record | Exception] = asyncio.Queue()
        self.opened: asyncio.Future[pb.Opened] = asyncio.get_running_loop().create_future()
        self.ended = False
        self.lag = 0.0

    @property
    def start(self) -> StartRecord | None:
        return self._cursor.start

    def send(self, request: pb.TrackRequest) -> None:
        self.outbox.add(request)
        self.ended = request.HasField("end")
        if self._deadline and self._deadline.when() is None:
            self._restart_deadline()

    async def run(self) -> None:
        """Fill the inbox, closing with the `end` record or with the error that could not be overcome."""
        try:
            while True:
                try:
                    return await self._call(self._attempts.address)
                # A conflict is the gap that a store leaves by forgetting frames.
                except (UnavailableError, FrameConflictError) as error:
                    await self._attempts.recover(error)
        except Exception as error:
            if self.opened.done():
                self.inbox.put_nowait(error)
            else:
                self.opened.set_exception(error)

    async def _call(self, target: str) -> None:
        rest: asyncio.Future[AsyncIterator[pb.TrackRequest]] = asyncio.get_running_loop().create_future()

        async def requests() -> AsyncIterator[pb.TrackRequest]:
            yield self._first_request()
            async for request in await rest:
                yield request

        try:
            async with self._service.channel(target) as channel, asyncio.timeout(SILENCE) as self._deadline:
                call = SegmenterStub(channel).Track(metadata=tuple(self._service.headers.items()))
                writing = asyncio.create_task(_write(call, requests()))
                try:
                    async for response in call:
                        if response.HasField("opened"):
                            rest.set_result(self._resume(response.opened))
                        elif record := to_record(response):
                            self._receive(record)
                            if isinstance(record, EndRecord):
                                # Hanging up before the status would count as a cancelled call.
                                await call.code()
                                return
                        self._restart_deadline()
                finally:
                    self._deadline = None
                    call.cancel()
                    writing.cancel()
        except grpc.aio.AioRpcError as error:
            raise _failure(target, error) from None
        except TimeoutError:
            raise unreachable(target, f"no answer for {SILENCE:g} seconds; it may have no worker") from None
        raise unreachable(target, "the results stopped early")

    def _first_request(self) -> pb.TrackRequest:
        if not self.opened.done():
            return pb.TrackRequest(options=options_message(self._options))
        resume = pb.Resume(session=self.opened.result().session, from_index=self._cursor.next_index)
        return pb.TrackRequest(resume=resume)

    def _resume(self, opened: pb.Opened) -> AsyncIterator[pb.TrackRequest]:
        if not self.opened.done():
            self.outbox = Outbox(opened.next_index)
            self._cursor.next_index = opened.next_index
            self.opened.set_result(opened)
        if not self._answer_is_due():
            self._attempts.succeeded()
        return self.outbox.resend(opened.next_index)

    def _receive(self, record: Record) -> None:
        # A session that has already ended either refuses the first frame or sends its `end`, whichever comes first.
        was_refused = isinstance(record, ErrorRecord) and record.code == SessionEndedError.code
        if was_refused or (isinstance(record, EndRecord) and not self.ended):
            raise SessionEndedError("The session has ended. Its name stays taken until it is deleted or expires.")
        if isinstance(record, ErrorRecord):
            raise record.error()
        if self._cursor.advance(record):
            if isinstance(record, FrameRecord | DroppedRecord):
                self.lag = self.outbox.answer(record.index)
            self._attempts.succeeded()
            self.inbox.put_nowait(record)

    def _answer_is_due(self) -> bool:
        return self.ended or self._cursor.next_index < self.outbox.next_index

    def _restart_deadline(self) -> None:
        assert self._deadline
        when = asyncio.get_running_loop().time() + SILENCE if self._answer_is_due() else None
        # One that has just run out cannot be moved, and the next call starts its own.
        with suppress(RuntimeError):
            self._deadline.reschedule(when)


async def _write(call: grpc.aio.StreamStreamCall, requests: AsyncIterator[pb.TrackRequest]) -> None:
    """The reader learns why a write failed. Given the iterator, gRPC would cancel the call, and the reader with it."""
    with suppress(grpc.RpcError, asyncio.InvalidStateError):
        async for request in requests:
            await call.write(request)


def _failure(target: str, error: grpc.aio.AioRpcError) -> MaskstreamError:
    trailers = dict(tuple(error.trailing_metadata() or ()))
    if "code" in trailers:
        return error_from(str(trailers["code"]), error.details() or "")
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        return LimitError(f"The frame is too large for the service: {error.details()}", limit="max_frame_bytes")
    return unreachable(target, error.details() or error.code().name)
