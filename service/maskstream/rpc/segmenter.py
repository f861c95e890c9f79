"""The `Segmenter` service."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import grpc

from maskstream.errors import InputError, MaskstreamError, UnavailableError
from maskstream.frontend import Frontend, alongside
from maskstream.options import SessionOptions
from maskstream.rpc.exchange import Exchange
from maskstream.rpc.messages import to_options, to_update
from maskstream.sessions import Session
from maskstream.v1 import segmenter_pb2 as pb
from maskstream.v1.segmenter_pb2_grpc import SegmenterServicer


class Segmenter(SegmenterServicer):
    def __init__(self, frontend: Frontend) -> None:
        self._frontend = frontend
        self._sessions = frontend.sessions

    async def Track(self, _: object, context: grpc.aio.ServicerContext) -> None:
        exchange = Exchange(self._frontend, context, "Track", pb.TrackResponse)
        async with exchange.admitted() as owner, alongside(self._frontend.stop_at_drain):
            kind, first = await exchange.read_first()
            if kind == "options":
                session = await self._sessions.create(owner, to_options(first))
            elif kind == "resume":
                session = await self._sessions.get(owner, first.session)
            else:
                raise InputError("The first message must be `options` or `resume`.")
            exchange.call.session = session.id
            status = await session.status()
            opened = pb.Opened(session=session.id, next_index=status.next_index, last_time=status.last_time)
            await exchange.write(pb.TrackResponse(opened=opened))
            start = first.from_index if kind == "resume" and first.HasField("from_index") else status.next_index
            feed = _Feed(exchange, session, status.next_index, start)
            async with alongside(feed.run):
                await exchange.relay(session, start, feed.on_answered)

    async def Segment(self, _: object, context: grpc.aio.ServicerContext) -> None:
        exchange = Exchange(self._frontend, context, "Segment", pb.SegmentResponse)
        async with exchange.admitted() as owner:
            kind, first = await exchange.read_first()
            options = to_options(first) if kind == "options" else SessionOptions()
            async with self._sessions.one_shot(owner, options) as session:
                exchange.call.session = session.id
                await session.put_video(_chunks(exchange, None if kind == "options" else (kind, first)))
                await exchange.relay(session)


class _Feed:
    """Passes a `Track` call's input to its session, while the call itself sends the records back."""

    def __init__(self, exchange: Exchange[pb.TrackResponse], session: Session, next_index: int, start: int) -> None:
        self._exchange = exchange
        self._session = session
        self._next_index = self._stored = next_index
        self._answered = start
        self._progress = asyncio.Event()

    def on_answered(self, index: int) -> None:
        self._answered = index + 1
        self._progress.set()

    async def run(self) -> None:
        try:
            await self._pass_on()
        except UnavailableError:
            raise
        except MaskstreamError:
            # The frames before the bad message still get their records.
            while self._answered < self._stored:
                self._progress.clear()
                await self._progress.wait()
            raise

    async def _pass_on(self) -> None:
        while True:
            match await self._exchange.read():
                case "frame", frame:
                    await self._send(frame)
                case "update", update:
                    await self._session.update(to_update(update))
                case "end", _:
                    return await self._session.end()
                case "closed", _:
                    if (await self._session.status()).ended:
                        return None  # The caller is only reading.
                    raise InputError("The input stopped without an `end` message. The session can be resumed.")
                case _:
                    raise InputError("After the first message, send only `frame`, `update` and `end`.")

    async def _send(self, frame: pb.Frame) -> None:
        index = frame.index if frame.HasField("index") else self._next_index
        time = frame.time if frame.HasField("time") else None
        if frame.HasField("rgb"):
            await self._session.send_frame(index, frame.rgb.data, time, (frame.rgb.height, frame.rgb.width))
        else:
            await self._session.send_frame(index, frame.image, time)
        self._next_index = index + 1
        self._stored = max(self._stored, index + 1)


async def _chunks(exchange: Exchange[pb.SegmentResponse], first: tuple[str | None, Any] | None) -> AsyncIterator[bytes]:
    kind, content = first or await exchange.read()
    while kind == "chunk":
        yield content
        kind, content = await exchange.read()
    if kind != "end":
        raise InputError("Send `options` once, then `chunk` messages, then `end`.")
