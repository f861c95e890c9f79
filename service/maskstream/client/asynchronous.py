"""The client for asyncio programs."""

from pathlib import Path
from typing import Any

from maskstream.client.files import segment_file
from maskstream.client.live import AsyncSession
from maskstream.client.results import AsyncResults
from maskstream.client.service import PATIENCE, Addresses, Service
from maskstream.client.sources import Source, is_feed
from maskstream.client.stream import AsyncStream
from maskstream.options import SessionOptions, parse


class AsyncClient:
    """`Client` with `async for`, `async with` and `await`. Its arguments are the same."""

    def __init__(
        self,
        url: Addresses | None = None,
        *,
        grpc: Addresses | None = None,
        api_key: str | None = None,
        ca_file: str | Path | None = None,
        patience: float = PATIENCE,
    ) -> None:
        self._service = Service(url, grpc, api_key, ca_file, patience)

    def segment(self, video: str | Path, *expressions: str, **options: Any) -> AsyncResults:
        return AsyncResults(segment_file(self._service, Path(video), _options(expressions, options)))

    def stream(self, source: Source, *expressions: str, **options: Any) -> AsyncStream:
        return AsyncStream(self._service, source, _options(expressions, {"latest_only": is_feed(source)} | options))

    def session(self, *expressions: str, **options: Any) -> AsyncSession:
        return AsyncSession(self._service, _options(expressions, options))


def _options(expressions: tuple[str, ...], options: dict[str, Any]) -> SessionOptions:
    if isinstance(options.get("labels"), str):
        options["labels"] = [options["labels"]]
    return parse(SessionOptions, **options, **({"expressions": expressions} if expressions else {}))
