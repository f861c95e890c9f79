"""Taking in live frames: in order, once each, and no faster than they are worked off."""

import hashlib
from dataclasses import dataclass

from maskstream.errors import FrameConflictError, InputError
from maskstream.sessions.handle import View
from maskstream.sessions.layout import HEADERS, PICTURES, UPLOAD, VIDEO, Header, Intake, Spec
from maskstream.sessions.store import Change
from maskstream.settings import MIB
from maskstream.video import check_raw, check_still, read_picture

# Enough to keep a worker busy across any ordinary hiccup; more would only add lag.
BACKLOG_FRAMES = 16
BACKLOG_BYTES = 96 * MIB
_LAST_TIME = 1e12


@dataclass(frozen=True)
class Arrival:
    """A frame that is known to be a whole picture."""

    index: int
    time: float | None
    data: bytes
    size: tuple[int, int]
    raw: bool
    digest: str

    @classmethod
    def inspect(
        cls, index: int, data: bytes, time: float | None, raw_size: tuple[int, int] | None, spec: Spec
    ) -> Arrival:
        """Decodes the picture, so that a damaged one is refused here and does not cost the stream its session."""
        if index < 0 or not 0 <= (time or 0) <= _LAST_TIME:
            raise InputError("A frame's index and time must be finite and not negative.")
        if raw_size:
            check_raw(data, *raw_size, spec.limits)
        else:
            read_picture(data, spec.limits)
        size = raw_size or check_still(data, spec.limits)
        return cls(index, time, data, size, raw_size is not None, hashlib.sha256(data).hexdigest()[:32])

    def is_repeat(self, view: View) -> bool:
        """Whether this very frame is already in. `view` must span its header. Raises if it neither is nor is next."""
        expected = view.intake.next_index
        if self.index < expected:
            header = Header.model_validate_json(view.spans[0][0][1])
            if (header.digest, header.size) == (self.digest, self.size):
                return True
            raise FrameConflictError(f"Frame {self.index} was already sent, with other bytes.", next_index=expected)
        view.check_open()
        if self.index > expected:
            raise FrameConflictError(f"Frame {expected} must come before frame {self.index}.", next_index=expected)
        return False

    def fits(self, view: View, spec: Spec) -> bool:
        if spec.options.latest_only:
            return view.backlog < spec.window // 2  # Only their headers wait.
        held = view.intake.received - view.outcome.released + len(self.data)
        return view.backlog == 0 or (view.backlog < BACKLOG_FRAMES and held <= BACKLOG_BYTES)

    def admit(self, view: View, spec: Spec, budget: int) -> tuple[Intake, Change]:
        intake, options = view.intake, spec.options
        earliest = intake.last_time or 0.0
        time = max(self.index / options.fps, earliest) if self.time is None else self.time
        if time < earliest:
            raise InputError(f"Frame {self.index} is at {time:g} s, before the last frame's {earliest:g} s.")
        taken = spec.sampling.takes(time, intake.last_time) and not spec.sampling.is_over(time)
        received = intake.received + len(self.data) * taken
        focus = None if intake.focus_sent else intake.focus
        header = Header(time=time, size=self.size, raw=self.raw, digest=self.digest, received=received, focus=focus)

        change = Change(append={HEADERS: [(self.index, header.dump())]}, ttl=spec.ttl("busy"), notify="inputs")
        if taken:
            change.append[PICTURES] = [(self.index, self.data)]
            change.queued = len(self.data) if options.latest_only else received - view.outcome.released
            change.trim = {PICTURES: self.index} if options.latest_only else {}
        # A stream under way always has room for one frame, so that a full service finishes what it has taken.
        if intake.kind is None or (view.backlog and not options.latest_only):
            change.budget = budget
        if intake.kind is None:
            intake.focus.check_within(self.size)
            change.enqueue, change.put, change.clear = True, {UPLOAD: None}, [VIDEO]
        return intake.but(
            kind="live",
            focus_sent=True,
            size=self.size,
            received=received,
            next_index=self.index + 1,
            last_time=time,
            last_digest=self.digest,
        ), change
