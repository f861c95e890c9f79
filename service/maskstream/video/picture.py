"""From a decoded picture to an upright RGB array."""

import os
import struct
from dataclasses import dataclass
from functools import partial

import av
import cv2
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from maskstream.video import hdr
from maskstream_core.types import WORKING_SIDE, Frame

# FFmpeg would start up to 16 for each open video, each holding a frame, and a worker has many open.
THREADS = min(4, os.cpu_count() or 1)

# The colour matrices, by ITU-T H.273 number, that swscale accepts. Old files often carry a reserved one.
KNOWN_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
BT601_MATRIX = 5

# The pixel formats of nearly all large video, each with its 8-bit form.
SUBSAMPLED = {"yuv420p": "yuv420p", "yuvj420p": "yuvj420p", "yuv420p10le": "yuv420p"}


@dataclass(frozen=True)
class Orientation:
    """What makes a stored picture upright: swap its axes, then mirror them."""

    transpose: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    @classmethod
    def of(cls, picture: av.VideoFrame) -> Orientation:
        """Reads the display matrix, where FFmpeg also puts EXIF orientation. `rotation` cannot tell a mirror."""
        matrix = picture.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        x_from_x, y_from_x, _, x_from_y, y_from_y = struct.unpack_from("5i", bytes(matrix))
        if abs(y_from_x) > abs(x_from_x):
            return cls(True, x_from_y < 0, y_from_x < 0)
        return cls(False, x_from_x < 0, y_from_y < 0)

    def apply(self, image: np.ndarray) -> np.ndarray:
        if self.transpose:
            image = cv2.transpose(image)
        if self.mirror_x or self.mirror_y:
            image = cv2.flip(image, -1 if self.mirror_x and self.mirror_y else int(self.mirror_x))
        return image


def upright_size(picture: av.VideoFrame) -> tuple[int, int]:
    return (picture.width, picture.height) if Orientation.of(picture).transpose else (picture.height, picture.width)


class Converter:
    """Converts the pictures of one stream, keeping swscale's tables from one to the next."""

    def __init__(self, *, full_size: bool, threads: int = THREADS) -> None:
        self._full_size = full_size
        self._threads = threads
        self._scaler, self._reformatter = VideoReformatter(), VideoReformatter()

    def __call__(self, picture: av.VideoFrame, index: int, time: float) -> Frame:
        scale = 1 if self._full_size else min(1, WORKING_SIDE / max(picture.height, picture.width))
        width, height = (max(1, round(side * scale)) for side in (picture.width, picture.height))
        if picture.colorspace not in KNOWN_MATRICES:
            picture.colorspace = BT601_MATRIX
        interpolation = Interpolation.AREA if scale < 1 else Interpolation.BILINEAR
        scaled = picture
        if scale < 1 and (planar := SUBSAMPLED.get(picture.format.name)):
            # Scaling first, and converting after, takes less than half as long as both at once.
            scaled = self._scaler.reformat(
                picture, width, height, planar, interpolation=interpolation, threads=self._threads
            )
        converted = self._reformatter.reformat(
            scaled, width, height, "rgb24", interpolation=interpolation, threads=self._threads
        )
        # An RGB picture comes back as it is, and the decoder may still need it when the caller draws on it.
        image = converted.to_ndarray().copy() if converted is picture else converted.to_ndarray()
        if picture.color_trc in hdr.TRANSFERS:
            image = hdr.to_standard_range(image, picture.color_trc)
        image = Orientation.of(picture).apply(image)
        original = partial(_in_full, picture) if scale < 1 else None
        return Frame(index, time, np.ascontiguousarray(image), upright_size(picture), original)


def _in_full(picture: av.VideoFrame) -> np.ndarray:
    return Converter(full_size=True, threads=1)(picture, 0, 0).image
