"""One gRPC call: who makes it, its messages in both directions, and how it ends."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from typing import Any

import grpc

from maskstream.errors import MaskstreamError, SenderStalledError
from maskstream.frontend import Call, Frontend
from maskstream.records import RECORD, DroppedRecord, ErrorRecord, FrameRecord
from maskstream.rpc.messages import to_response
from maskstream.sessions import Session
from maskstream.v1 import segmenter_pb2 as pb

_STATUS_CHARACTERS = 600
"""Clients refuse trailing metadata past 8 KiB, and a character may take 12 bytes once escaped."""


class Exchange[Response: (pb.TrackResponse, pb.SegmentResponse)]:
    def __init__(self, frontend: Frontend, context: grpc.aio.ServicerContext, name: str, kind: type[Response]) -> None:
        self.call = Call("grpc", name)
        self._frontend = frontend
        self._context = context
        self._kind: type[Response] = kind
        self._writing: asyncio.Future[None] | None = None

    @asynccontextmanager
    async def admitted(self) -> AsyncIterator[str]:
        """Gives the owner of the caller's sessions. An error in the block ends the call with a record and a status."""
        try:
            async with self._frontend.handling(self.call):
                yield self._frontend.admit(dict(self._context.invocation_metadata() or ()))
        except MaskstreamError as error:
            await self.write(to_response(ErrorRecord.of(error), self._kind))
            facts = {"code": error.code, "retry_after": error.retry_after, **error.details}
            trailers = [(name.replace("_", "-"), str(fact)) for name, fact in facts.items() if fact is not None]
            await self._context.abort(
                grpc.StatusCode[error.grpc_status], error.message[:_STATUS_CHARACTERS], tuple(trailers)
            )

    async def read(self) -> tuple[str | None, Any]:
        """The next request's kind and content. "closed" is no `end`: a cancelled call looks just the same at first."""
        request = await self._context.read()
        if request is grpc.aio.EOF:
            return "closed", None
        kind = request.WhichOneof("request")
        return kind, kind and getattr(request, kind)

    async def read_first(self) -> tuple[str | None, Any]:
        seconds = self._frontend.settings.stall_timeout
        try:
            async with asyncio.timeout(seconds):
                return await self.read()
        except TimeoutError:
            raise SenderStalledError(f"Nothing arrived for {seconds:g} seconds.") from None

    async def write(self, response: Response) -> None:
        # gRPC allows one write at a time and cannot take one back, so one that we stop waiting for must still finish.
        if self._writing:
            await self._writing
        self._writing = asyncio.ensure_future(self._send(response))
        await asyncio.shield(self._writing)

    async def relay(self, session: Session, start: int = 0, on_frame: Callable[[int], None] = lambda _: None) -> None:
        """Writes the session's records until they close, and tells `on_frame` each index that has gone out."""
        async with aclosing(session.results(start)) as results:
            async for lines in results:
                for record in map(RECORD.validate_json, lines.splitlines()):
                    if isinstance(record, ErrorRecord):
                        raise record.error()
                    if record.type in self._kind.DESCRIPTOR.fields_by_name:
                        await self.write(to_response(record, self._kind))
                    if isinstance(record, FrameRecord | DroppedRecord):
                        on_frame(record.index)

    async def _send(self, response: Response) -> None:
        try:
            await self._context.write(response)
        except grpc.aio.InternalError:
            raise asyncio.CancelledError from None  # The caller has gone.
