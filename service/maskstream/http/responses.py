"""A session's results as a response: records as they come, or an export once it is whole.

Each response does its work while it is being sent, so that it stops when the caller hangs up, and sends its headers
only when it has something to show, so that an early failure still gets its own status.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial
from tempfile import TemporaryFile
from typing import BinaryIO, NoReturn

from fastapi import Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from maskstream.errors import InputError
from maskstream.exports import FORMATS, FormatName, preview
from maskstream.exports.weak import Stretch, listed
from maskstream.frontend import alongside
from maskstream.http.caller import Admitted
from maskstream.http.exporting import closing_error, writer
from maskstream.http.schema import WEAK_HEADER
from maskstream.sessions import Session

_CHUNK_BYTES = 2**20
_EXPORTERS = ThreadPoolExecutor(4, "export")
"""Encoding takes minutes, and must not use up the threads that short jobs share."""

Headers = dict[str, str]
Body = Callable[[Headers], AsyncGenerator[bytes]]
"""Gives a response's bytes, and fills in its headers before the first."""


class Deferred(Response):
    def __init__(self, body: Body) -> None:
        super().__init__()
        self._body = body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Proxies such as nginx would hold records back to fill a buffer.
        headers = {"x-accel-buffering": "no"}
        async with alongside(partial(_hang_up, receive)), aclosing(self._body(headers)) as chunks:
            chunk: bytes | None = await anext(chunks, b"")
            raw_headers = [(name.encode(), value.encode()) for name, value in headers.items()]
            await send({"type": "http.response.start", "status": 200, "headers": raw_headers})
            while chunk is not None:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                chunk = await anext(chunks, None)
        await send({"type": "http.response.body"})


def results_body(
    caller: Admitted, session: Session, format: FormatName, start: int = 0, ids: Collection[int] | None = None
) -> Body:
    if format == "ndjson" and ids is None:
        return partial(_records, caller, session, start)
    if start and FORMATS[format].needs_video:
        raise InputError(f"The {format} format covers the whole video, so it does not take `from`.")
    return partial(_export, caller, session, format, start, ids)


async def preview_body(session: Session, headers: Headers) -> AsyncGenerator[bytes]:
    async for chunk in _file(partial(preview, await session.video()), "mp4", "preview", headers):
        yield chunk


async def _records(caller: Admitted, session: Session, start: int, headers: Headers) -> AsyncGenerator[bytes]:
    headers["content-type"] = FORMATS["ndjson"].media_type
    async with aclosing(session.results(start)) as results:
        async for lines in results:
            yield lines
    if error := closing_error(lines):
        caller.call.code = error.code


async def _export(
    caller: Admitted, session: Session, format: FormatName, start: int, ids: Collection[int] | None, headers: Headers
) -> AsyncGenerator[bytes]:
    async with (
        writer(caller, session, format, start, ids) as write,
        aclosing(_file(write, format, format, headers)) as chunks,
    ):
        async for chunk in chunks:
            yield chunk


async def _file(
    write: Callable[[BinaryIO], list[Stretch] | None], format: FormatName, name: str, headers: Headers
) -> AsyncGenerator[bytes]:
    # If the caller hangs up, closing the file makes the writer's thread fail at its next write.
    with TemporaryFile() as output:
        if weak := await asyncio.get_running_loop().run_in_executor(_EXPORTERS, write, output):
            headers[WEAK_HEADER] = listed(weak)
        headers["content-type"] = FORMATS[format].media_type
        headers["content-length"] = str(output.seek(0, os.SEEK_END))
        headers["content-disposition"] = f'attachment; filename="maskstream-{name}{FORMATS[format].suffix}"'
        output.seek(0)
        while chunk := await asyncio.to_thread(output.read, _CHUNK_BYTES):
            yield chunk


async def _hang_up(receive: Receive) -> NoReturn:
    while (await receive())["type"] != "http.disconnect":
        pass
    raise ClientDisconnect
