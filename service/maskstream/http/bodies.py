"""Request bodies that a frontend holds for a while, read within limits on their size, their sum and their pauses."""

import asyncio
import codecs
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel
from pydantic_core import from_json

from maskstream.errors import InputError, LimitError, SenderStalledError
from maskstream.options import parse
from maskstream.sessions.store import overloaded
from maskstream.settings import Settings

OPTIONS_BYTES = 2**20
"""The room for a request's options, as JSON or as form fields."""


class Bodies:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._held = 0

    @asynccontextmanager
    async def read(self, request: Request, limit: str | None, extra: int = 0) -> AsyncIterator[AsyncGenerator[bytes]]:
        """The body, of at most the setting named `limit` plus `extra` bytes. It counts as held until the block ends."""
        self._check(declared_size(request) or 0, limit, extra)
        size = 0

        async def chunks() -> AsyncGenerator[bytes]:
            nonlocal size
            stream = request.stream()
            while chunk := await self._next(stream):
                size += len(chunk)
                self._held += len(chunk)
                self._check(size, limit, extra)
                if limit and self._held > self._settings.max_queued_bytes + extra:
                    raise overloaded("max_queued_bytes")
                yield chunk

        try:
            yield chunks()
        finally:
            self._held -= size

    async def options[Model: BaseModel](self, request: Request, model: type[Model]) -> Model:
        """JSON whatever its stated type, since `curl -d` calls it a form. No body at all means the defaults."""
        async with self.read(request, None, OPTIONS_BYTES) as chunks:
            body = b"".join([chunk async for chunk in chunks])
        return parse_json(model, body.removeprefix(codecs.BOM_UTF8).strip() or b"{}", "The body")

    def _check(self, size: int, limit: str | None, extra: int) -> None:
        if limit:
            self._settings.check(limit, size - extra, "bytes")
        elif size > extra:
            raise LimitError(f"Over the limit of {extra:,} bytes of options.")

    async def _next(self, stream: AsyncIterator[bytes]) -> bytes:
        try:
            async with asyncio.timeout(self._settings.stall_timeout):
                return await anext(stream, b"")
        except TimeoutError:
            raise SenderStalledError(f"Nothing arrived for {self._settings.stall_timeout:g} seconds.") from None


def declared_size(request: Request) -> int | None:
    length = request.headers.get("content-length")
    return None if length is None else int(length)


def parse_json[Model: BaseModel](model: type[Model], text: str | bytes, what: str) -> Model:
    try:
        fields = from_json(text)
    except ValueError as error:
        raise InputError(f"{what} is not JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise InputError(f"{what} must be a JSON object.")
    return parse(model, **fields)


async def _bodies(request: Request) -> Bodies:
    return request.app.state.bodies


BodyReader = Annotated[Bodies, Depends(_bodies)]
