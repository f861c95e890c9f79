"""Typed values as MessagePack, arrays included. Nothing is pickled."""

from typing import Any

import msgspec
import numpy as np


def pack(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_plain)


def unpack(data: bytes | memoryview, kind: Any) -> Any:
    """`kind` is a type that msgspec can check the data against."""
    return msgspec.msgpack.decode(data, type=kind, dec_hook=lambda kind, value: array(value))


def array(packed: tuple[str, list[int], bytes]) -> np.ndarray:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _plain(value: np.ndarray | np.generic) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.dtype.str, value.shape, value.tobytes())
