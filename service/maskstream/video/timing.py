"""When each frame is shown, and which frames a caller wants."""

import math
from dataclasses import dataclass

DEFAULT_FPS = 25.0

# Matroska and FLV round times to milliseconds, which must not move a frame across a boundary.
ROUNDING = 0.001


class Clock:
    """Turns a stream's timestamps, which may be absent, out of order or restarted, into times that never go back."""

    def __init__(self, *, may_restart: bool, origin: float | None = None) -> None:
        """`may_restart` is for formats that can be joined end to end. `origin` becomes 0; by default the first does."""
        self._may_restart = may_restart
        self._origin = origin
        self._last = -math.inf
        self._due = 0.0

    def read(self, timestamp: float | None, duration: float) -> float:
        time = self._due
        if timestamp is not None:
            if self._origin is None or self._restarted(timestamp - self._origin):
                self._origin = timestamp - self._due
            time = max(timestamp - self._origin, self._last)
        self._last, self._due = time, time + duration
        return round(time, 6)

    def _restarted(self, time: float) -> bool:
        if self._last == -math.inf:
            return False
        if self._may_restart:
            return not 0 < time - self._last < 10
        # A small step back is one misplaced frame; moving the origin for each would stretch the video.
        return time < self._last - 1


@dataclass(frozen=True)
class Sampling:
    """The frames from `start` seconds up to but not including `end`, at no more than `fps` a second."""

    start: float = 0.0
    end: float | None = None
    fps: float | None = None

    def is_over(self, time: float) -> bool:
        return self.end is not None and time + ROUNDING >= self.end

    def takes(self, time: float, previous: float | None) -> bool:
        """Whether the frame at `time` is wanted, given the time of the source's frame before it."""
        if time + ROUNDING < self.start:
            return False
        return self.fps is None or previous is None or self._slot(time, self.fps) > self._slot(previous, self.fps)

    def _slot(self, time: float, fps: float) -> int:
        return math.floor((time + ROUNDING - self.start) * fps)


EVERY_FRAME = Sampling()
