"""A session on this worker, and what becomes of it when a turn goes wrong.

A session that may have killed its last worker, or whose turn raised, is a suspect. Its next turns run alone on the
worker, each with a strike committed beforehand and withdrawn afterwards. So strikes stay only on a session that
fails with no other to blame, even if it takes the process down with it.
"""

import logging
import time
from typing import TYPE_CHECKING

from maskstream import metrics
from maskstream.errors import InputError, MaskstreamError, ModelFailedError
from maskstream.records import ErrorRecord
from maskstream.sessions.store import Change
from maskstream.worker.draft import Draft
from maskstream.worker.file import FileRunner
from maskstream.worker.lease import Lease, LeaseLostError
from maskstream.worker.live import TURN_FRAMES, LiveRunner
from maskstream.worker.runner import Next, Runner
from maskstream_core.types import StateTooNewError

if TYPE_CHECKING:
    from maskstream_core.engine import Engine

logger = logging.getLogger(__name__)

MAX_STRIKES = 3
_REST_AFTER = 1.0  # Seconds without a frame.
_TURNS_ALONE = TURN_FRAMES  # Enough to come to the bad frame again.


class Job:
    def __init__(self, engine: Engine, lease: Lease, *, takeover: bool) -> None:
        self.lease = lease
        self.is_file = False
        self.leaving = False
        """Once set, the next turn hands the session over."""
        self.too_new = False
        """The worker's next heartbeat sends it away; at once, a lone old worker would spin on it."""
        self.resting = False
        self._engine = engine
        self._runner: Runner | None = None
        self._last_work = time.monotonic()
        self._turns_alone = 0
        try:
            lease.load()
        except StateTooNewError:
            self._decline()
            return
        self.is_file = lease.intake.kind == "video"
        if takeover or lease.outcome.strikes:
            self._turns_alone = _TURNS_ALONE

    @property
    def needs_solitude(self) -> bool:
        return self._turns_alone > 0 and not self.leaving

    @property
    def is_open(self) -> bool:
        """Whether it holds memory: a state and, for a file, a decoder."""
        return self._runner is not None

    @property
    def is_due_to_rest(self) -> bool:
        return not (self.is_file or self.resting) and time.monotonic() - self._last_work > _REST_AFTER

    def turn(self) -> Next:
        """`finished` means that this worker is done with the session, whether or not another goes on with it."""
        following = self._guarded_turn()
        if following == "finished":
            self._close_runner()
        return following

    def _guarded_turn(self) -> Next:
        try:
            if self.leaving:
                return self._hand_over()
            return "idle" if self.too_new else self._attempt()
        except LeaseLostError:
            self._log(logging.INFO, "Session is gone, or is another worker's")
        except Exception:
            self._log(logging.ERROR, "Session left to a takeover", exc_info=True)
        return "finished"

    def _attempt(self) -> Next:
        try:
            return self._work_alone() if self._turns_alone else self._work()
        except LeaseLostError:
            raise
        except StateTooNewError:
            if self._turns_alone:
                self._strike(self.lease.outcome.strikes - 1)
            self._decline()
            return "idle"
        except (InputError, ModelFailedError) as error:
            return self._fail(error)
        except Exception:
            self._log(logging.ERROR, "Turn failed", exc_info=True)
            self._close_runner()
            self._turns_alone = _TURNS_ALONE
            return "more"

    def _work_alone(self) -> Next:
        outcome = self.lease.outcome
        if outcome.strikes >= MAX_STRIKES:
            where = "this video" if self.is_file else f"frame {outcome.next_index}"
            raise ModelFailedError(f"The model failed on {where} each time that it was tried.")
        self._strike(outcome.strikes + 1)
        following = self._work()
        if following != "finished":
            self._strike(0)
        self._turns_alone -= 1
        return following

    def _work(self) -> Next:
        if self._runner is None:
            self._runner = (FileRunner if self.is_file else LiveRunner)(self._engine, self.lease)
        frames = self.lease.outcome.frames
        following = self._runner.turn()
        if self.lease.outcome.frames > frames:
            self._last_work, self.resting = time.monotonic(), False
        elif following == "idle" and self.is_due_to_rest and isinstance(self._runner, LiveRunner):
            self.resting = self._runner.rest()
        return following

    def _close_runner(self) -> None:
        runner, self._runner = self._runner, None
        if runner:
            try:
                runner.close()
            except Exception:
                self._log(logging.ERROR, "Work in progress did not stop cleanly", exc_info=True)

    def _decline(self) -> None:
        self._log(logging.WARNING, "Session needs a newer worker")
        self.too_new, self._turns_alone = True, 0

    def _strike(self, strikes: int) -> None:
        self.lease.commit(self.lease.outcome.but(strikes=strikes), Change())

    def _fail(self, error: MaskstreamError) -> Next:
        Draft(self.lease).close(ErrorRecord.of(error))
        return "finished"

    def _hand_over(self) -> Next:
        if self._runner:
            self._runner.checkpoint()
        self.lease.hand_over()
        metrics.HANDOVERS.inc()
        self._log(logging.INFO, "Session handed over")
        return "finished"

    def _log(self, level: int, message: str, *, exc_info: bool = False) -> None:
        logger.log(level, message, extra={"session": self.lease.session}, exc_info=exc_info)
