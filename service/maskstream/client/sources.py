"""Reading a source of frames into a live session."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import aclosing
from itertools import islice
from pathlib import Path
from queue import SimpleQueue

from maskstream.client.live import AsyncSession
from maskstream.client.pictures import Picture, encode
from maskstream.client.service import Attempts
from maskstream.errors import InvalidVideoError
from maskstream.video import is_live, live_frames

Item = Picture | tuple[Picture, float]
Source = str | int | Path | Iterable[Item] | AsyncIterable[Item]
Encoded = tuple[bytes, float | None]


def is_feed(source: Source) -> bool:
    """Whether the source sets its own pace, and so cannot be slowed."""
    return isinstance(source, str | int | Path) and is_live(str(source))


async def read_source(source: Source, session: AsyncSession, patience: float) -> AsyncGenerator[Encoded]:
    if isinstance(source, AsyncIterable):
        async for item in source:
            yield await asyncio.to_thread(_encode, item)
        return
    items: Iterable[Item]
    if not isinstance(source, str | int | Path):
        items = source
    elif is_feed(source):
        resumed_at = 0.0 if session.last_time is None else session.last_time + 1 / session.options.fps
        items = _feed(str(source), resumed_at, patience)
    else:
        items = _file(str(source), session.next_index, paced=session.options.latest_only)
    async with aclosing(_in_thread(map(_encode, items))) as frames:
        async for frame in frames:
            yield frame


def _encode(item: Item) -> Encoded:
    return (encode(item[0]), float(item[1])) if isinstance(item, tuple) else (encode(item), None)


def _file(path: str, first_index: int, *, paced: bool) -> Iterator[Item]:
    """Where frames may be dropped, a file plays at its own speed, as a camera would."""
    began = None
    for frame in islice(live_frames(path), first_index, None):
        if paced:
            began = began or time.monotonic() - frame.time
            time.sleep(max(0, began + frame.time - time.monotonic()))
        yield frame.image, frame.time


def _feed(source: str, last_time: float, patience: float) -> Iterator[Item]:
    """A camera or URL, reopened when it is lost. Its times run on across the gap, so that tracks age through it."""
    attempts = Attempts([source], patience)
    last_seen = offset = None
    while True:
        try:
            for frame in live_frames(source):
                if offset is None:
                    offset = last_time + (time.monotonic() - last_seen if last_seen else 0) - frame.time
                attempts.succeeded()
                last_seen, last_time = time.monotonic(), round(offset + frame.time, 6)
                yield frame.image, last_time
            return
        except InvalidVideoError as error:
            offset = None
            time.sleep(attempts.failed(error))


async def _in_thread(frames: Iterator[Encoded]) -> AsyncGenerator[Encoded]:
    """Capture libraries want one thread throughout, and a stuck camera must not keep the program from exiting."""
    wanted: SimpleQueue[Future[Encoded | None] | None] = SimpleQueue()

    def read() -> None:
        while (future := wanted.get()) and future.set_running_or_notify_cancel():
            try:
                future.set_result(next(frames, None))
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=read, name="maskstream-source", daemon=True).start()
    try:
        while True:
            future: Future[Encoded | None] = Future()
            wanted.put(future)
            if (frame := await asyncio.wrap_future(future)) is None:
                return
            yield frame
    finally:
        wanted.put(None)
