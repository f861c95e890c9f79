"""MP4 files that browsers play, with the source's timing, shape and sound, and none of its tags."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import BinaryIO

import av
import cv2
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from maskstream.errors import ExportError
from maskstream.exports.results import Results
from maskstream.exports.sound import Sound
from maskstream.records import FrameRecord
from maskstream.video import VideoFile, VideoInfo
from maskstream.video.picture import THREADS
from maskstream_core.types import Frame

# A whole number of ticks for every common rate, 23.976 and 29.97 included.
TICK = Fraction(1, 120_000)
BT709_MATRIX = 1

Shot = tuple[float, np.ndarray]
"""A time in the source, and an RGB or grey picture."""


def with_pictures(results: Results, records: Iterable[FrameRecord]) -> Iterator[tuple[FrameRecord, Frame]]:
    """Pairs each record with its frame at full size. Frames that have no record are left out."""
    assert results.video is not None
    with ExitStack() as stack:
        frames = None
        for record in records:
            frames = frames or stack.enter_context(closing(results.video.frames(record.index, full_size=True)))
            frame = next((frame for frame in frames if frame.index >= record.index), None)
            if frame is None or frame.index != record.index:
                raise ExportError(f"The video has no frame {record.index}. Are the records from another video?")
            yield record, frame


def write_results(results: Results, shots: Iterable[Shot], output: BinaryIO, *, crf: int = 21) -> None:
    assert results.video is not None
    info = results.video.probe()
    results.expected_size = info.height, info.width
    _write(results.video, info, shots, output, {"preset": "superfast", "crf": str(crf)})


def write_preview(video: VideoFile, output: BinaryIO) -> None:
    shots = ((frame.time, frame.image) for frame in video.frames())
    _write(video, video.probe(), shots, output, {"preset": "ultrafast", "crf": "26"})


def _write(video: VideoFile, info: VideoInfo, shots: Iterable[Shot], output: BinaryIO, options: dict[str, str]) -> None:
    """The file begins at the first shot and has its size."""
    shots = iter(shots)
    first = next(shots, None)
    if first is None:
        raise ExportError("The records hold no frames.")
    start, image = first
    info = replace(info, height=image.shape[0], width=image.shape[1])
    try:
        with av.open(output, "w", format="mp4") as container:
            pictures = Pictures(container, info, options)
            with closing(Sound(container, video, info.origin, start)) as sound:
                for time, image in chain([first], shots):
                    pictures.add(time - start, image)
                    sound.copy_until(time - start)
                sound.finish(pictures.finish())
    except (av.ArgumentError, av.ExternalError, av.InvalidDataError, av.PatchWelcomeError) as error:
        raise ExportError(f"H.264 in MP4 cannot hold these times, or frames of {info.width}x{info.height}.") from error


class Pictures:
    """The H.264 track."""

    def __init__(self, container: OutputContainer, info: VideoInfo, options: dict[str, str]) -> None:
        self._container = container
        self._size = info.height, info.width
        rate = Fraction(min(max(info.fps, 1), 240)).limit_denominator(1001)
        # Without B-frames packets come out in order, so each one's duration is the step to the next.
        self._stream = stream = container.add_stream("h264", rate, options | {"bf": "0"}, time_base=TICK)
        # Browsers need 4:2:0, and that needs even sides.
        codec = stream.cctx
        codec.height, codec.width = (side + side % 2 for side in self._size)
        codec.time_base, codec.sample_aspect_ratio = TICK, info.pixel_aspect
        codec.colorspace, codec.color_range = BT709_MATRIX, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        codec.thread_type, codec.thread_count = "FRAME", THREADS
        self._reformatter = VideoReformatter()
        self._last = -1
        self._step = round(1 / rate / TICK)

    def add(self, time: float, image: np.ndarray) -> None:
        picture = self._to_yuv(self._fit(image))
        picture.pts, picture.time_base = max(round(time / TICK), self._last + 1), TICK
        if self._last >= 0:
            self._step = picture.pts - self._last
        self._last = picture.pts
        self._mux(self._stream.encode(picture))

    def finish(self) -> float:
        """Returns the track's length in seconds. The last picture stays as long as the one before it."""
        self._mux(self._stream.encode(None))
        return float((self._last + self._step) * TICK)

    def _to_yuv(self, image: np.ndarray) -> av.VideoFrame:
        if image.ndim == 2:  # swscale takes longer over grey than over RGB, when all it needs is the narrower range.
            planes = np.full((len(image) * 3 // 2, image.shape[1]), 128, np.uint8)
            cv2.convertScaleAbs(image, planes[: len(image)], 219 / 255, 16)
            return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        return self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(image, "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            src_color_range=ColorRange.JPEG,
            dst_color_range=ColorRange.MPEG,
            threads=THREADS,
        )

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            packet.duration = self._step
            self._container.mux(packet)

    def _fit(self, image: np.ndarray) -> np.ndarray:
        """A picture of another size, after a change midway, is scaled to fit between black bars."""
        height, width = self._size
        if image.shape[:2] != self._size:
            scale = min(height / image.shape[0], width / image.shape[1])
            rows, columns = (max(1, round(side * scale)) for side in image.shape[:2])
            top, left = (height - rows) // 2, (width - columns) // 2
            image = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
            image = cv2.copyMakeBorder(
                image, top, height - rows - top, left, width - columns - left, cv2.BORDER_CONSTANT
            )
        if height % 2 or width % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        return image
