"""A session's results, saved whole and then written in another format."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import BinaryIO

from maskstream.exports import FORMATS, FormatName, export
from maskstream.exports.chosen import Reader, carried_over, chosen_objects
from maskstream.exports.results import Results
from maskstream.exports.weak import Stretch
from maskstream.http.caller import Admitted
from maskstream.records import RECORD, ErrorRecord, Record
from maskstream.sessions import Session
from maskstream.sessions.layout import CHUNK_BYTES
from maskstream.video import VideoFile

Writer = Callable[[BinaryIO], list[Stretch]]


@asynccontextmanager
async def writer(
    caller: Admitted, session: Session, format: FormatName, start: int, ids: Collection[int] | None
) -> AsyncIterator[Writer]:
    """Once the work has succeeded. A blur of a session that was not made for one has its video worked on again."""
    video = await session.video() if FORMATS[format].needs_video else None
    async with AsyncExitStack() as stack:
        if video is None or format != "blur" or session.options.redact:
            records = await stack.enter_async_context(_saved(session, start))
            yield partial(export, format, records(), video=video, ids=ids)
            return
        options = (await session.options_now()).model_copy(update={"redact": True})
        if ids:
            ordinary = await stack.enter_async_context(_saved(session))
            chosen = await asyncio.to_thread(chosen_objects, Results(ordinary(), None, ids, "").records(), ids)
            if not (options.expressions or options.labels):
                known = (await caller.frontend.sessions.models()).labels
                labels = {own.label for own in chosen.values() if not own.prompts}.intersection(known)
                options = options.model_copy(update={"labels": sorted(labels)})
        async with caller.frontend.sessions.one_shot(caller.owner, options) as again:
            await again.put_video(_chunks(video))
            thorough = await stack.enter_async_context(_saved(again))
        yield partial(export, format, carried_over(ordinary, thorough, ids) if ids else thorough(), video=video)


def closing_error(lines: bytes) -> ErrorRecord | None:
    last = RECORD.validate_json(lines.rstrip().rpartition(b"\n")[2])
    return last if isinstance(last, ErrorRecord) else None


@asynccontextmanager
async def _saved(session: Session, start: int = 0) -> AsyncIterator[Reader]:
    """Saving the records first keeps an exporter's thread from waiting on the models."""
    with TemporaryFile() as saved:
        async with aclosing(session.results(start)) as results:
            async for lines in results:
                await asyncio.to_thread(saved.write, lines)
        if error := closing_error(lines):
            raise error.error()

        def read() -> Iterator[Record]:
            saved.seek(0)
            yield from map(RECORD.validate_json, saved)

        yield read


async def _chunks(video: VideoFile) -> AsyncIterator[bytes]:
    with video.open() as file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk
