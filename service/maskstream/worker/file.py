"""An uploaded file: each turn commits its records, its entries of the track log and the state together."""

import time
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, get_args

from maskstream import metrics
from maskstream.errors import VideoTruncatedError
from maskstream.records import EndRecord, ErrorRecord, Progress
from maskstream.sessions.blob import stored_video
from maskstream.sessions.layout import LOG, STATE, Focus
from maskstream.sessions.store import Change, Span
from maskstream.worker.draft import Draft
from maskstream.worker.lease import Lease
from maskstream.worker.runner import Next, Runner
from maskstream_core.types import Stage

if TYPE_CHECKING:
    from maskstream_core.engine import Engine, Step

TURN_SECONDS = 0.2  # A commit takes about a hundredth of this.
_PROGRESS_FRAMES = 12  # Counted in frames, not seconds, so that the records do not depend on the clock.
_LOG_PAGE = 32


class TrackLog:
    """The entries in the store, then those that await the next commit. Any thread may read it."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._tail: tuple[int, list[bytes]] = lease.outcome.log_length, []  # One value, so that both change at once.

    def __call__(self, position: int) -> Iterator[bytes]:
        while True:
            committed, pending = self._tail
            if position < committed:
                page = [entry for _, entry in self._lease.fetch(Span(LOG, position, _LOG_PAGE))]
            else:
                page = pending[position - committed :]
            if not page:
                return
            yield from page
            position += len(page)

    def extend(self, entries: list[bytes]) -> None:
        self._tail[1].extend(entries)

    def commit(self, draft: Draft, change: Change) -> None:
        """Commit a draft, with the pending entries added to its change."""
        committed, pending = self._tail
        if pending:
            change.append[LOG] = list(enumerate(pending, committed))
        draft.outcome = draft.outcome.but(log_length=committed + len(pending))
        draft.commit(change)
        self._tail = draft.outcome.log_length, []


class FileRunner(Runner):
    def __init__(self, engine: Engine, lease: Lease) -> None:
        super().__init__(engine, lease, lease.read([STATE]).fields.get(STATE), lease.intake.focus)
        self._video = stored_video(lease.spec, lease.intake, lease.fetch)
        self._video.on_decoded = lease.touch  # Coming back to the checkpoint may mean decoding all that precedes it.
        self._log = TrackLog(lease)
        self._steps = engine.run(self.state, self._video.frames, self._log, self.request, lease.touch)
        if lease.outcome.start is None:
            self._open()

    def turn(self) -> Next:
        draft, deadline = Draft(self.lease), time.perf_counter() + TURN_SECONDS
        while True:
            began = time.perf_counter()
            try:
                step = next(self._steps, None)
            except Exception:
                self._commit(draft)  # The records before the failure stand.
                raise
            if step is None:
                self._commit(draft)
                self._finish()
                return "finished"
            metrics.STAGE_SECONDS.labels(step.stage).observe(time.perf_counter() - began)
            self._take(step, draft)
            if time.perf_counter() >= deadline:
                self._commit(draft)
                return "more"

    def checkpoint(self) -> None:
        """Every turn ends with one."""

    def close(self) -> None:
        if isinstance(self._steps, Generator):
            self._steps.close()

    def _open(self) -> None:
        draft = Draft(self.lease)
        assert self.lease.intake.size
        draft.open(self.lease.intake.size)
        if self.focus.expressions != Focus.at_first(self.lease.spec.options).expressions:
            draft.add_expressions(0, self.focus.expressions)
        draft.commit(Change())

    def _take(self, step: Step, draft: Draft) -> None:
        draft.add(step.output)
        self.state = step.state
        self._log.extend(step.entries)
        now = Progress(stage=step.stage, done=step.done, total=self.lease.intake.total)
        if _is_news(now, draft.outcome.progress):
            draft.add_progress(now)

    def _commit(self, draft: Draft) -> None:
        change = Change(put={STATE: self.engine.save(self.state)}, ttl=self.lease.spec.ttl("busy"))
        self._log.commit(draft, change)

    def _finish(self) -> None:
        draft = Draft(self.lease)
        closing: EndRecord | ErrorRecord = self.conclude(draft)
        try:
            self._video.check_whole()
        except VideoTruncatedError as error:
            closing = ErrorRecord.of(error)
        draft.close(closing)


def _is_news(now: Progress, last: Progress | None) -> bool:
    """Progress never goes back, although a file that an earlier release left may be tracked again."""
    if last is None or last.stage != now.stage:
        return last is None or get_args(Stage).index(now.stage) > get_args(Stage).index(last.stage)
    return now.done - last.done >= _PROGRESS_FRAMES or last.done < now.done == now.total
