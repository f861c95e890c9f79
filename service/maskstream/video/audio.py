"""A file's sound, for the exports that carry it over."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import groupby

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from maskstream.video.container import clock_may_restart, open_container, read_only
from maskstream.video.file import VideoFile
from maskstream.video.folder import is_archive
from maskstream.video.timing import Clock

RATE = 48_000


def read_audio(video: VideoFile, origin: float) -> Generator[tuple[float, np.ndarray]]:
    """Pieces of the main track as float32 stereo, (2, samples), each with its time counted from `origin`."""
    with video.open() as file:
        if is_archive(file):
            return
        with open_container(file, video.limits) as container:
            clock = Clock(may_restart=clock_may_restart(container), origin=origin)
            # A broadcast or a joined file may change its layout midway, and a resampler takes only one.
            for _, frames in groupby(_decode(container), lambda one: (one.format.name, one.layout.name, one.rate)):
                resampler = av.AudioResampler("fltp", "stereo", RATE)
                for frame in frames:
                    time = clock.read(frame.time, frame.samples / frame.rate)
                    frame.pts = None
                    for piece in resampler.resample(frame):
                        yield time, np.nan_to_num(piece.to_ndarray(), posinf=0, neginf=0)


def _decode(container: InputContainer) -> Iterator[av.AudioFrame]:
    streams = [stream for stream in container.streams.audio if stream.cctx is not None]
    if not streams:
        return
    stream = max(streams, key=lambda each: Disposition.default in each.disposition)
    read_only(container, stream)
    # Damage to the sound becomes silence. It is the pictures that decide whether a file is whole.
    with suppress(av.FFmpegError):
        for packet in container.demux(stream):
            with suppress(av.FFmpegError):
                yield from stream.decode(packet)
