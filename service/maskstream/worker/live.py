"""A live stream: records are committed at once, and the state only now and then."""

from typing import TYPE_CHECKING

from maskstream import metrics
from maskstream.options import LAST_INDEX
from maskstream.sessions.layout import BOOKMARK, HEADERS, PICTURES, RESULTS, STATE, Bookmark, Focus, Header, result_key
from maskstream.sessions.store import Change, Span
from maskstream.settings import MIB
from maskstream.video import decode_raw, decode_still
from maskstream.worker.draft import Draft
from maskstream.worker.lease import Lease
from maskstream.worker.runner import Next, Runner
from maskstream_core.types import Output

if TYPE_CHECKING:
    from maskstream_core.engine import Engine

TURN_FRAMES = 4
"""Frames that are already waiting share a commit, unless they are large or one of them is under suspicion."""

# The state is saved once a takeover would have this much to replay.
REPLAY_FRAMES = 12
REPLAY_BYTES = 4 * MIB


class LiveRunner(Runner):
    def __init__(self, engine: Engine, lease: Lease) -> None:
        fields = lease.read([STATE, BOOKMARK]).fields
        bookmark = Bookmark(next_index=0, focus=Focus.at_first(lease.spec.options))
        if BOOKMARK in fields:
            bookmark = Bookmark.model_validate_json(fields[BOOKMARK])
        super().__init__(engine, lease, fields.get(STATE), bookmark.focus)
        self._next = self._saved = bookmark.next_index
        self._received = lease.outcome.released
        self._visible: set[int] = set()

    def turn(self) -> Next:
        """Replay what was committed since the checkpoint, if anything, then go on to the next pictures."""
        lease = self.lease
        while self._next < lease.outcome.next_index:
            for frame in self._fetch():
                if frame[0] < lease.outcome.next_index:
                    self._take(*frame, Draft(lease))
        draft, frames = Draft(lease), self._fetch()
        if frames:
            news = [self._take(*frame, draft) for frame in frames]
            self._commit(draft, save=any(news) or self._replay_is_long())
        elif lease.intake.ended:
            draft.close(self.conclude(draft))
            return "finished"
        return "more" if lease.intake.ended or self._next < lease.intake.next_index else "idle"

    def checkpoint(self) -> None:
        if self._saved < self._next:
            self._commit(Draft(self.lease), save=True)

    def rest(self) -> bool:
        """After an idle turn: free the pictures and let the session expire. False if input has arrived since."""
        self.checkpoint()
        return self.lease.apply_unless_input(Change(queued=0, ttl=self.lease.spec.ttl("idle")))

    def _fetch(self) -> list[tuple[int, Header, bytes | None]]:
        """The next few pictures that are waiting, and the frames dropped on the way to them, in one read."""
        lease = self.lease
        is_light = lease.intake.received < lease.intake.next_index * REPLAY_BYTES // TURN_FRAMES
        most = TURN_FRAMES if is_light and not lease.outcome.strikes else 1
        spans = [Span(HEADERS, self._next, lease.spec.window), Span(PICTURES, self._next, most)]
        headers, found = lease.read(spans=spans).spans
        last, pictures = found[-1][0] if len(found) == most else LAST_INDEX, dict(found)
        return [
            (index, Header.model_validate_json(header), pictures.get(index))
            for index, header in headers
            if index <= last
        ]

    def _take(self, index: int, header: Header, picture: bytes | None, draft: Draft) -> bool:
        """Returns whether an id appeared or ended.

        The state is saved with each such record, because a replay on a GPU, or with other models, need not
        repeat it, and could then give the id to a stranger.
        """
        if draft.outcome.start is None:
            draft.open(header.size)
        if header.focus:
            if header.focus.expressions != self.focus.expressions:
                draft.add_expressions(index, header.focus.expressions)
            self.refocus(header.focus)
        self._next, self._received = index + 1, header.received
        if picture is None:
            draft.add_dropped(index, header.time)
            return False
        output = self._step(index, header, picture)
        draft.add(output)
        before, self._visible = self._visible, {instance.id for instance in output.frames[0].objects}
        return bool(output.ended or self._visible - before)

    def _step(self, index: int, header: Header, picture: bytes) -> Output:
        with metrics.STAGE_SECONDS.labels("live").time():
            if header.raw:
                frame = decode_raw(picture, *header.size, index, header.time, self.lease.spec.limits)
            else:
                frame = decode_still(picture, index, header.time, self.lease.spec.limits)
            self.state, output = self.engine.step(self.state, frame, self.request, self.lease.touch)
        return output

    def _replay_is_long(self) -> bool:
        # With `latest_only`, each new picture removes those before it, so that there is nothing to replay from.
        return (
            self.lease.spec.options.latest_only
            or self._next - self._saved >= REPLAY_FRAMES
            or self._received - self.lease.outcome.released >= REPLAY_BYTES
        )

    def _commit(self, draft: Draft, *, save: bool) -> None:
        change = Change()
        if save:
            first = max(0, self._next - self.lease.spec.window)
            bookmark = Bookmark(next_index=self._next, focus=self.focus)
            change.put = {STATE: self.engine.save(self.state), BOOKMARK: bookmark.dump()}
            change.trim = {PICTURES: self._next, HEADERS: first, RESULTS: result_key(first)}
            draft.outcome = draft.outcome.but(first_available=first, released=self._received)
            self._saved = self._next
        draft.commit(change)
