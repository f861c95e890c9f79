"""The pictures of a container's video stream, in order, with their times."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain

import av
from av.container import InputContainer

from maskstream.video.container import clock_may_restart, read_only, video_stream
from maskstream.video.limits import Limits
from maskstream.video.picture import THREADS
from maskstream.video.timing import DEFAULT_FPS, Clock

MP4 = "mov,mp4,m4a,3gp,3g2,mj2"
MATROSKA = "matroska,webm"
JPEGS = ("jpeg_pipe", "mjpeg")

# Phones put a depth map, a gain map or a short film behind a photograph. Those are not further frames.
PHOTO_WITH_EXTRAS = re.compile(rb"MPF\0(II\*\0|MM\0\*)|MotionPhoto")

# In MP4 and Matroska each packet of these is one frame, so frames can be counted without decoding them.
COUNTABLE_CODECS = {"h264", "hevc", "av1", "vp9", "prores", "mjpeg", "dnxhd"}
PROGRESSIVE = (0, 1)
"""FFmpeg's field orders "unknown" and "progressive"."""
MAX_REORDERED = 16
"""How many frames can be stored after a keyframe and yet be shown before it."""


@dataclass(frozen=True)
class Picture:
    """A frame of the source, with the costly part put off until someone wants it."""

    index: int
    time: float
    load: Callable[[], av.VideoFrame]


@dataclass(frozen=True)
class Shortcut:
    """A keyframe at which decoding can begin. Timestamps are in the stream's time base."""

    packet: int
    index: int
    timestamp: int
    first_timestamp: int


class Stream:
    """Good for one pass: either `shortcut` or `pictures`."""

    def __init__(self, container: InputContainer, limits: Limits) -> None:
        self._container = container
        self._limits = limits
        self._stream = stream = video_stream(container, limits)
        self._time_base = stream.time_base or Fraction(1)
        self.fps = float(stream.guessed_rate or DEFAULT_FPS)
        self.pixel_aspect = Fraction(1) * (stream.sample_aspect_ratio or 1)
        self.origin = 0.0
        """The first picture's timestamp in seconds, once it has been read."""
        self.lost_frames = False
        """Whether part of the stream could not be decoded, once it has been read."""
        read_only(container, stream)

    def listed_times(self) -> Iterator[float] | None:
        """Roughly when each frame is shown, if the header lists them all. A trimmed MP4 also lists hidden ones."""
        if self._container.format.name not in (MP4, "avi") or not self._stream.frames:
            return None
        if self._container.format.name == "avi" and len(self._stream.index_entries) < self._stream.frames:
            return None
        stamps = (entry.timestamp for entry in self._stream.index_entries if not entry.is_discard)
        first, tick = next(stamps, None), float(self._time_base)
        return None if first is None else ((stamp - first) * tick for stamp in chain([first], stamps))

    def shortcut(self, time: float, index: int) -> Shortcut | None:
        """The last keyframe before `time` or before `index`. Counting packets is far quicker than decoding them."""
        codec = self._stream.cctx
        if self._container.format.name not in (MP4, MATROSKA) or codec.codec.canonical_name not in COUNTABLE_CODECS:
            return None
        if codec.field_order not in PROGRESSIVE:  # Each field may have a packet of its own.
            return None
        stamps: list[int] = []
        keyframe, decodable_from = None, None
        for number, packet in enumerate(self._packets()):
            if packet.pts is None:
                return None
            if decodable_from is None and packet.is_keyframe:
                decodable_from = packet.pts
            if packet.is_discard or decodable_from is None or packet.pts < decodable_from:
                continue
            if packet.is_keyframe and stamps:
                if (packet.pts - stamps[0]) * self._time_base >= time and len(stamps) + MAX_REORDERED >= index:
                    break
                keyframe = number, packet.pts
            stamps.append(packet.pts)
        if keyframe is None:
            return None
        return Shortcut(keyframe[0], sum(stamp < keyframe[1] for stamp in stamps), keyframe[1], min(stamps))

    def pictures(self, shortcut: Shortcut | None = None, *, threads: int = THREADS) -> Iterator[Picture]:
        self._stream.cctx.thread_type = "AUTO"
        # With threads, a frame can come out before it is marked as patched, the only sign that a bare stream was cut.
        self._stream.cctx.thread_count = 1 if self._container.format.name == "h264" else threads
        origin = None if shortcut is None else self._seconds(shortcut.first_timestamp)
        clock = Clock(may_restart=clock_may_restart(self._container), origin=origin)
        index = 0 if shortcut is None else shortcut.index
        for frame in self._decode(0 if shortcut is None else shortcut.packet):
            if shortcut is not None and frame.pts is not None and frame.pts < shortcut.timestamp:
                continue
            self._limits.check_size(frame.height, frame.width)
            # AVI stores only the order of decoding, so its B-frames come out with shuffled `pts`.
            timestamp = self._seconds(frame.dts if self._container.format.name == "avi" else frame.pts)
            if index == 0:
                self.origin = self._seconds(frame.pts) or 0.0
            time = clock.read(timestamp, self._seconds(frame.duration) or 1 / self.fps)
            yield Picture(index, time, lambda frame=frame: frame)  # type: ignore[misc]
            index += 1

    def _seconds(self, timestamp: int | None) -> float | None:
        return None if timestamp is None else float(timestamp * self._time_base)

    def _decode(self, first_packet: int) -> Iterator[av.VideoFrame]:
        started = False
        patched: deque[bool] = deque(maxlen=4)
        for number, packet in enumerate(self._whole_packets()):
            if number < first_packet:
                continue
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                # A recording of a broadcast may begin between keyframes, and that loses nothing.
                self.lost_frames |= started or packet is None
                continue
            started |= bool(frames)
            patched.extend(frame.is_corrupt for frame in frames)
            yield from frames
        # The only sign of a cut in a bare stream is that the decoder made up part of one of the last frames.
        self.lost_frames |= any(patched)

    def _whole_packets(self) -> Iterator[av.Packet | None]:
        """Ends with the None that drains the decoder, and leaves out a last packet that was cut short."""
        held = None
        for packet in self._packets():
            if held is not None:
                yield held
            held = packet if packet.is_corrupt else None
            if held is None:
                yield packet
        self.lost_frames |= held is not None
        yield None

    def _packets(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux(self._stream):
                if packet.size:  # An empty one stands for a repeated frame, but a decoder would take it for the end.
                    yield packet
                if self._container.format.name in JPEGS and PHOTO_WITH_EXTRAS.search(bytes(packet)):
                    return
        except av.FFmpegError:
            self.lost_frames = True
