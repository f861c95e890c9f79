"""A video file, which can be read any number of times and gives the same frames each time."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

import av

from maskstream.errors import InvalidImageError, InvalidVideoError, VideoTruncatedError
from maskstream.video.container import open_container
from maskstream.video.folder import Archive, is_archive
from maskstream.video.limits import DEFAULT_LIMITS, Limits
from maskstream.video.picture import Converter, Orientation, upright_size
from maskstream.video.still import check_still
from maskstream.video.stream import Picture, Stream
from maskstream.video.timing import DEFAULT_FPS, EVERY_FRAME, Sampling
from maskstream.video.truncation import is_cut_off
from maskstream_core.types import Frame

FAR = 1000
"""Frames. Nearer ones are reached by decoding, which numbers them the same way even where damage has cost frames."""


@dataclass(frozen=True)
class VideoInfo:
    height: int
    width: int
    total: int | None
    """How many frames the sampling takes, if the header tells."""
    fps: float
    """The source's nominal rate. Each frame has its own time."""
    pixel_aspect: Fraction = Fraction(1)
    """The width of an upright pixel over its height."""
    origin: float = 0.0
    """The first frame's timestamp in the container, in seconds, by which sound is lined up."""


@dataclass
class VideoFile:
    open: Callable[[], BinaryIO]
    """Gives a fresh seekable reader on each call."""
    sampling: Sampling = EVERY_FRAME
    limits: Limits = DEFAULT_LIMITS
    on_decoded: Callable[[], None] = lambda: None
    """Is called for each frame of the source that is passed, wanted or not."""

    def __post_init__(self) -> None:
        self._whole: bool | None = None
        self._last_time = 0.0

    @classmethod
    def from_path(cls, path: Path, sampling: Sampling = EVERY_FRAME, limits: Limits = DEFAULT_LIMITS) -> VideoFile:
        return cls(lambda: path.open("rb"), sampling, limits)

    def probe(self) -> VideoInfo:
        """Decodes the first frame, and refuses all that can be refused without decoding more."""
        with self.open() as file:
            if is_archive(file):
                pictures = Archive(file, self.limits).pictures()
                total = self._total(picture.time for picture in pictures)
                return VideoInfo(*upright_size(pictures[0].load()), total, DEFAULT_FPS)
            try:
                return self._probe_container(file)
            except InvalidVideoError as error:
                # FFmpeg does not say when it is a picture's size that stopped it.
                file.seek(0)
                with suppress(InvalidImageError):
                    check_still(file.read(2**20), self.limits)
                if is_cut_off(file):
                    raise VideoTruncatedError("The file is cut off, and no frame of it can be read.") from error
                raise

    def frames(self, start_index: int = 0, *, full_size: bool = False) -> Generator[Frame]:
        """The sampled frames from `start_index` on, scaled for the engine unless `full_size`.

        A file that is cut off just ends, so that what it holds can still be used. `check_whole` reports it.
        """
        convert = Converter(full_size=full_size)
        with closing(self._sampled(start_index if start_index >= FAR else 0)) as pictures:
            for picture in pictures:
                if picture.index >= start_index:
                    yield convert(picture.load(), picture.index, picture.time)

    def check_whole(self) -> None:
        """Raises if sampled frames were missing. This decodes the file unless `frames` has run to its end."""
        if self._whole is None:
            for _ in self._sampled(0):
                pass
        if not self._whole:
            raise VideoTruncatedError(f"The file is cut off or damaged. It has frames up to {self._last_time:g} s.")

    def _probe_container(self, file: BinaryIO) -> VideoInfo:
        with open_container(file, self.limits) as container:
            stream = Stream(container, self.limits)
            times = stream.listed_times()
            total = None if times is None else self._total(times)
            first = next(stream.pictures(threads=1), None)
            if first is None:
                raise self._unreadable()
            picture: av.VideoFrame = first.load()
            aspect = 1 / stream.pixel_aspect if Orientation.of(picture).transpose else stream.pixel_aspect
            return VideoInfo(*upright_size(picture), total, stream.fps, aspect, stream.origin)

    def _total(self, times: Iterable[float]) -> int:
        total, previous = 0, None
        for count, time in enumerate(takewhile(lambda time: not self.sampling.is_over(time), times), 1):
            self.limits.check_frames(count)
            total += self.sampling.takes(time, previous)
            previous = time
        if not total:
            raise self._empty_range(previous or 0.0)
        return total

    def _sampled(self, needed_from: int) -> Generator[Picture]:
        """The pictures before the index `needed_from` may be left out."""
        previous, taken, reached_end = None, False, True
        with self.open() as file, self._pictures(file, needed_from) as (pictures, stream):
            for picture in pictures:
                self.on_decoded()
                if self.sampling.is_over(picture.time):
                    reached_end = False
                    break
                self.limits.check_frames(picture.index + 1)
                if self.sampling.takes(picture.time, previous):
                    taken = True
                    yield picture
                previous = self._last_time = picture.time
            self._whole = stream is None or not (stream.lost_frames or (reached_end and is_cut_off(file)))
        if self._whole and not taken and not needed_from:
            raise self._unreadable() if previous is None and reached_end else self._empty_range(previous or 0.0)

    @contextmanager
    def _pictures(self, file: BinaryIO, needed_from: int) -> Iterator[tuple[Iterable[Picture], Stream | None]]:
        if is_archive(file):
            yield Archive(file, self.limits).pictures(), None
            return
        shortcut = None
        if self.sampling.start or needed_from:
            with open_container(file, self.limits) as container:
                shortcut = Stream(container, self.limits).shortcut(self.sampling.start, needed_from)
        with open_container(file, self.limits) as container:
            stream = Stream(container, self.limits)
            yield stream.pictures(shortcut), stream

    def _unreadable(self) -> InvalidVideoError:
        return InvalidVideoError(
            f"No frame can be decoded: the video is empty, damaged, or over the limit of {self.limits.pixels:,} pixels."
        )

    def _empty_range(self, nearest: float) -> InvalidVideoError:
        return InvalidVideoError(f"The time range holds no frame. The video has one at {nearest:g} s.")
