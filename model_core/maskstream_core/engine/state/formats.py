"""States and log entries as bytes: one byte of version, then MessagePack. An entry's is compressed with zlib."""

import zlib

from maskstream_core.engine.grounding.snapshots import Snapshot
from maskstream_core.engine.state import version1
from maskstream_core.engine.state.entries import Entry
from maskstream_core.engine.state.state import State
from maskstream_core.engine.support.packing import pack, unpack
from maskstream_core.engine.tracking.crops import TrackCrops
from maskstream_core.types import StateTooNewError

VERSION = 2
"""Rises with any change to a saved type. Each earlier version keeps a module that reads it."""


def save_state(state: State) -> bytes:
    return bytes([VERSION]) + pack(state)


def load_state(data: bytes) -> State:
    return version1.state(data[1:]) if _version(data) == 1 else unpack(memoryview(data)[1:], State)


def save_entry(entry: Entry) -> bytes:
    level = 0 if isinstance(entry, Snapshot | TrackCrops) else 1  # Pictures are compressed already.
    return bytes([VERSION]) + zlib.compress(pack(entry), level)


def load_entry(data: bytes) -> Entry:
    return version1.entry(data[1:]) if _version(data) == 1 else unpack(zlib.decompress(data[1:]), Entry)


def _version(data: bytes) -> int:
    if data[0] > VERSION:
        raise StateTooNewError(f"The state has format {data[0]}, and this release reads up to {VERSION}.")
    return data[0]
