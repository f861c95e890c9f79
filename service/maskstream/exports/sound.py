"""The source's sound as an AAC track. It is always encoded anew, since MP4 and browsers take few of the codecs."""

import av
import numpy as np
from av.container import OutputContainer

from maskstream.video import VideoFile
from maskstream.video.audio import RATE, read_audio

SLACK = RATE // 50
"""Timestamps are rounded, so a piece that is due within this many samples of the last just follows it."""
MAX_SILENCE = 3600 * RATE
"""A damaged timestamp can open a gap of years."""


class Sound:
    """Adds nothing if the source is silent. Times are in seconds from `start`, where the export begins."""

    def __init__(self, container: OutputContainer, video: VideoFile, origin: float, start: float) -> None:
        self._container = container
        self._start = start
        self._pieces = read_audio(video, origin)
        self._next = next(self._pieces, None)
        self._stream = None
        if self._next is not None:
            self._stream = container.add_stream("aac", RATE, {"aac_coder": "fast"}, layout="stereo", bit_rate=160_000)
        self._position = self._silence = 0

    def copy_until(self, time: float, *, cut: bool = False) -> None:
        """Called as the pictures are written, so that the tracks interleave and the muxer holds neither back."""
        end = round(time * RATE)
        while self._next is not None and (due := round((self._next[0] - self._start) * RATE)) < end:
            samples = self._next[1]
            slack = SLACK if self._position else 0
            if due > self._position + slack:
                self._add_silence(due - self._position)
            elif due < self._position - slack:
                samples = samples[:, self._position - due :]
            self._add(samples[:, : max(0, end - self._position)] if cut else samples)
            self._next = next(self._pieces, None)

    def finish(self, length: float) -> None:
        self.copy_until(length, cut=True)
        if self._stream is not None:
            self._container.mux(self._stream.encode(None))

    def close(self) -> None:
        self._pieces.close()

    def _add_silence(self, count: int) -> None:
        count = min(count, MAX_SILENCE - self._silence)
        self._silence += count
        for done in range(0, count, RATE):
            self._add(np.zeros((2, min(RATE, count - done)), np.float32))

    def _add(self, samples: np.ndarray) -> None:
        if self._stream is None or not samples.size:
            return
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
        frame.sample_rate, frame.pts = RATE, self._position
        self._position += frame.samples
        self._container.mux(self._stream.encode(frame))
