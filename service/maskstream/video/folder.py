"""A folder of frames. It travels as a ZIP archive, which takes the same path as any other file."""

import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import av

from maskstream.errors import InvalidImageError, InvalidVideoError, LimitError
from maskstream.video.limits import Limits
from maskstream.video.still import read_picture
from maskstream.video.stream import Picture
from maskstream.video.timing import DEFAULT_FPS
from maskstream_core.datasets.files import PICTURE_SUFFIXES, natural_order

MAX_BYTES_A_PIXEL = 9
"""Uncompressed 16-bit RGBA and its headers. A file that unpacks to more is no picture within the limit."""

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError)


@contextmanager
def as_file(path: Path) -> Iterator[Path]:
    """Gives a file as it is, and a folder of frames as a temporary archive."""
    if not path.is_dir():
        yield path
        return
    names = [file.name for file in path.iterdir() if _is_frame(file.name)]
    if not names:
        raise InvalidVideoError(f"The folder {path} holds no frames ({', '.join(sorted(PICTURE_SUFFIXES))}).")
    with tempfile.TemporaryDirectory(prefix="maskstream-") as scratch:
        packed = Path(scratch, "frames.zip")
        with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
            for name in sorted(names):
                archive.write(path / name, name.encode(errors="replace").decode())
        yield packed


def is_archive(file: BinaryIO) -> bool:
    file.seek(0)
    return file.read(4) == b"PK\x03\x04"


class Archive:
    """The frames in a ZIP archive, in natural order: 2.jpg before 10.jpg."""

    def __init__(self, file: BinaryIO, limits: Limits) -> None:
        self._limits = limits
        try:
            self._zip = zipfile.ZipFile(file)
        except ZIP_ERRORS as error:
            raise InvalidVideoError("The archive is damaged or cut off.") from error
        members = [member for member in self._zip.infolist() if _is_frame(member.filename)]
        if not members:
            raise InvalidVideoError("The file has no video stream: it is an archive with no pictures in it.")
        if len({Path(member.filename).parent for member in members}) > 1:
            raise InvalidVideoError("The archive has pictures in several folders. Send one folder of frames.")
        self._members = sorted(members, key=lambda member: natural_order(Path(member.filename)))

    def pictures(self) -> list[Picture]:
        return [
            Picture(index, round(index / DEFAULT_FPS, 6), partial(self._load, member))
            for index, member in enumerate(self._members)
        ]

    def _load(self, member: zipfile.ZipInfo) -> av.VideoFrame:
        name = Path(member.filename).name
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidVideoError(f"{name} is encrypted, or compressed with something other than deflate.")
        if member.file_size > MAX_BYTES_A_PIXEL * self._limits.pixels:
            raise LimitError(f"{name} is over the limit of {self._limits.pixels:,} pixels.", limit="max_pixels")
        try:
            with self._zip.open(member) as file:
                return read_picture(file.read(member.file_size), self._limits)
        except (InvalidImageError, *ZIP_ERRORS) as error:
            raise InvalidVideoError(f"{name} is not a picture, or is damaged.") from error


def _is_frame(name: str) -> bool:
    """Hidden files are left out: macOS puts a `._1.jpg` beside `1.jpg`."""
    path = Path(name)
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.name.startswith(".")
