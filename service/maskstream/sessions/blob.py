"""A stored upload as a video."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, cast

from maskstream.sessions.layout import CHUNK_BYTES, VIDEO, Intake, Spec
from maskstream.sessions.store import Entry, Span
from maskstream.video import VideoFile

Fetch = Callable[[Span], list[Entry]]


def stored_video(spec: Spec, intake: Intake, fetch: Fetch) -> VideoFile:
    sampling, limits = spec.sampling, spec.limits
    if intake.path is not None:
        return VideoFile.from_path(Path(os.fsdecode(intake.path)), sampling, limits)
    return VideoFile(lambda: cast(BinaryIO, io.BufferedReader(Blob(intake.received, fetch))), sampling, limits)


class Blob(io.RawIOBase):
    """A seekable file over a list of chunks, of which it holds one at a time."""

    def __init__(self, size: int, fetch: Fetch) -> None:
        self._size = size
        self._fetch = fetch
        self._position = 0
        self._chunk: Entry = (-1, b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origin = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        number, offset = divmod(self._position, CHUNK_BYTES)
        if self._chunk[0] != number:
            (self._chunk,) = self._fetch(Span(VIDEO, number))
        piece = memoryview(self._chunk[1])[offset : offset + len(buffer)]
        buffer[: len(piece)] = piece
        self._position += len(piece)
        return len(piece)
