"""Telling from a file's structure that it was cut off. FFmpeg mostly takes that for an ordinary end.

Frame counts and durations in headers cannot tell: trimmed and variable-rate files get them wrong.
"""

import io
from typing import BinaryIO

MP4_FIRST_BOXES = (b"ftyp", b"styp", b"moov", b"mdat", b"wide", b"free")
MATROSKA_HEADER = b"\x1a\x45\xdf\xa3"
ASF_HEADER = b"\x30\x26\xb2\x75\x8e\x66\xcf\x11"
TRANSPORT_SYNC = 0x47


def is_cut_off(file: BinaryIO) -> bool:
    size = file.seek(0, io.SEEK_END)
    head = _read(file, 0, 1024)
    if head[4:8] in MP4_FIRST_BOXES:
        return _box_overruns(file, size)
    if head.startswith(MATROSKA_HEADER):
        return _element_overruns(file, size)
    if head.startswith(b"RIFF"):
        return _chunk_overruns(file, size)
    if head.startswith(ASF_HEADER):
        data = min(int.from_bytes(head[16:24], "little"), size)
        return data + int.from_bytes(_read(file, data + 16, 8), "little") > size
    if head.startswith(b"GIF8"):
        return b"\x00;" not in _read(file, max(size - 16, 0), 16)
    for packet, sync in ((188, 0), (192, 4), (204, 0)):
        if size > 4 * packet and set(head[sync::packet]) == {TRANSPORT_SYNC}:
            return size % packet != 0
    return False


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _box_overruns(file: BinaryIO, size: int) -> bool:
    position, kind = 0, b""
    while position + 8 <= size:
        header = _read(file, position, 16)
        length, kind = int.from_bytes(header[:4]), header[4:8]
        if length == 1:
            length = int.from_bytes(header[8:])
        if length < 8:  # 0 stands for "to the end of the file".
            return False
        position += length
    # Some phones append data of their own, which reads as a box of any length.
    return kind == b"moof" or (position > size and kind in (b"mdat", b"moov"))


def _element_overruns(file: BinaryIO, size: int) -> bool:
    """A recorder leaves the lengths of the segment and its clusters unknown; those are entered, the rest skipped."""
    position = 0
    while position < size:
        header = _read(file, position, 12).ljust(12, b"\x80")
        id_width = 9 - header[0].bit_length()
        length_width = 9 - header[id_width].bit_length()
        if id_width > 4 or length_width > 8:
            return False
        unknown = (1 << 7 * length_width) - 1
        length = int.from_bytes(header[id_width : id_width + length_width]) & unknown
        position += id_width + length_width + (0 if length == unknown else length)
        if header.startswith(b"\x18\x53\x80\x67") and length != unknown:  # The segment: what follows is no part of it.
            break
    return position > size


def _chunk_overruns(file: BinaryIO, size: int) -> bool:
    position = 0
    while position < size and (header := _read(file, position, 8)).startswith(b"RIFF"):
        length = int.from_bytes(header[4:], "little")
        if length == 0xFFFFFFFF:  # Written to a pipe.
            return False
        position += 8 + length
    return position > size
