"""A file's session over HTTP: upload once, then follow the results through any frontend."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import ExitStack, aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from maskstream.client.results import Cursor
from maskstream.client.service import Attempts, Service, unreachable
from maskstream.errors import ConflictError, LimitError, MaskstreamError, UnavailableError, error_from
from maskstream.ndjson import read_records
from maskstream.options import SessionOptions
from maskstream.records import EndRecord, Record
from maskstream.video import as_file

CHUNK_BYTES = 2**20


async def segment_file(service: Service, video: Path, options: SessionOptions) -> AsyncGenerator[Record]:
    with ExitStack() as stack:
        file = await asyncio.to_thread(stack.enter_context, as_file(video))
        size = file.stat().st_size
        async with service.http() as http:
            session = _FileSession(http, Attempts(service.urls, service.patience))
            try:
                async with aclosing(session.run(file, size, options)) as records:
                    async for record in records:
                        yield record
            finally:
                if options.name is None and options.retention is None:
                    await session.erase()


class _FileSession:
    def __init__(self, http: httpx.AsyncClient, attempts: Attempts) -> None:
        self._http = http
        self._attempts = attempts
        self._path: str | None = None

    async def run(self, file: Path, size: int, options: SessionOptions) -> AsyncGenerator[Record]:
        cursor, ended = Cursor(), False
        while not ended:
            following = False
            try:
                await self._upload(file, size, options)
                following = True
                results = self._request("GET", f"{self._path}/results", params={"from": cursor.next_index})
                async with results as response, aclosing(read_records(response.aiter_bytes())) as records:
                    async for record in records:
                        if cursor.advance(record):
                            self._attempts.succeeded()
                            yield record
                        ended = isinstance(record, EndRecord)
                if not ended:
                    raise unreachable(self._attempts.address, "the results stopped early")
            except UnavailableError as error:
                # A service that has just answered, and then has nothing to say, is only busy with other files.
                if following and isinstance(error.__cause__, httpx.ReadTimeout):
                    self._attempts.succeeded()
                await self._attempts.recover(error)

    async def erase(self) -> None:
        """A session that cannot be reached now expires by itself."""
        if self._path:
            with suppress(MaskstreamError):
                async with self._request("DELETE", self._path, timeout=5):
                    pass

    async def _upload(self, file: Path, size: int, options: SessionOptions) -> None:
        """Do whatever part of creating and uploading the service does not have."""
        if self._path is None:
            created = await self._json("POST", "/v1/sessions", json=options.model_dump(exclude_defaults=True))
            self._path = f"/v1/sessions/{created['id']}"
            self._attempts.succeeded()
        kind = (await self._json("GET", self._path))["kind"]
        if kind == "live":
            raise ConflictError(f"The name {options.name!r} belongs to a live stream.")
        if kind is None:
            await self._json("PUT", f"{self._path}/video", content=_chunks(file), headers={"content-length": str(size)})

    async def _json(self, method: str, path: str, **arguments: Any) -> Any:
        async with self._request(method, path, **arguments) as response:
            await response.aread()
            return response.json()

    @asynccontextmanager
    async def _request(self, method: str, path: str, **arguments: Any) -> AsyncIterator[httpx.Response]:
        url = self._attempts.address
        try:
            async with self._http.stream(method, url + path, **arguments) as response:
                if not response.is_success:
                    await response.aread()
                    raise _refusal(url, response)
                yield response
        except httpx.TransportError as error:
            raise unreachable(url, str(error) or type(error).__name__) from error


def _refusal(url: str, response: httpx.Response) -> MaskstreamError:
    if response.headers.get("content-type", "").startswith("application/problem+json"):
        problem = response.json()
        details = {name: problem[name] for name in problem.keys() - {"type", "title", "status", "code", "detail"}}
        return error_from(problem["code"], problem["detail"], **details)
    if response.status_code == LimitError.http_status:
        return LimitError(f"A proxy in front of {url} refused the file as too large.")
    return unreachable(url, f"it answered {response.status_code} {response.reason_phrase}")


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
            yield chunk
