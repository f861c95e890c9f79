"""Segmenting files, in this process or through a service."""

from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path

from maskstream.cli.flags import read_settings
from maskstream.loop import iterate, wait
from maskstream.ndjson import read_records
from maskstream.options import SessionOptions
from maskstream.records import Record
from maskstream.video import as_file

Segmenter = Callable[[Path, SessionOptions], Generator[Record]]
"""Takes a file or a folder of frames. A failure is raised, after the records that came before it."""


@contextmanager
def open_segmenter(url: str | None, api_key: str | None = None) -> Iterator[Segmenter]:
    """Without a URL, the models are loaded for the first video and kept for the rest."""
    if url:
        from maskstream.client import Client

        client = Client(url, api_key=api_key)
        yield lambda video, options: client.segment(video, **options.model_dump(exclude_defaults=True)).records()
        return

    from maskstream.worker import LocalService

    async def records(video: Path, options: SessionOptions) -> AsyncGenerator[Record]:
        with as_file(video) as file:
            async with service.segment(file, options) as session, aclosing(session.results()) as lines:
                async for record in read_records(lines):
                    yield record

    service = wait(LocalService(read_settings()).__aenter__())
    try:
        yield lambda video, options: iterate(records(video, options))
    finally:
        wait(service.__aexit__(None, None, None))
