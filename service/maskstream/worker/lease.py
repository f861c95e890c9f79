"""A worker's hold on one session. Once the session has passed to another worker, nothing can be written through it."""

import threading
import time
from collections.abc import Callable, Sequence

from pydantic import ValidationError

from maskstream.errors import UnavailableError
from maskstream.sessions.layout import FORMAT, INTAKE, OUTCOME, SPEC, Intake, Outcome, Spec
from maskstream.sessions.link import OUTAGE_PATIENCE
from maskstream.sessions.store import FENCE, Change, Entry, Snapshot, Span, Store
from maskstream_core.types import StateTooNewError


class LeaseLostError(Exception):
    """The session is gone, is another worker's, or is no longer as this worker left it."""


class Lease:
    """The engine may read a file's video and log on threads of its own while a turn commits."""

    spec: Spec
    intake: Intake
    outcome: Outcome
    """As last committed."""

    def __init__(self, store: Store, session: str, fence: bytes) -> None:
        self.session = session
        self.fence = fence
        self.lost = False
        self.last_used = time.monotonic()
        self._store = store
        self._seen: dict[str, bytes] = {}
        self._exclusive = threading.RLock()  # A read in mid-commit would find an outcome that it does not know.

    def touch(self) -> None:
        """A sign of life: a turn that gives none for `hang_timeout` is taken to be hung."""
        self.last_used = time.monotonic()

    def load(self) -> None:
        """Read what the session is. Raises `StateTooNewError` if a later release made it."""
        try:
            fields = self.read([SPEC]).fields
            self.spec = Spec.model_validate_json(fields[SPEC])
            self.outcome = Outcome.model_validate_json(fields[OUTCOME])
        except ValidationError as error:
            raise StateTooNewError from error
        if self.spec.format > FORMAT:
            raise StateTooNewError

    def read(self, fields: Sequence[str] = (), spans: Sequence[Span] = ()) -> Snapshot:
        """Also brings `intake` up to date."""
        with self._exclusive:
            snapshot = self._call(lambda: self._store.read(self.session, [FENCE, OUTCOME, INTAKE, *fields], spans))
            # An outcome other than this worker's own means that Redis restarted without its last writes.
            if snapshot is None or any(snapshot.fields.get(name) != value for name, value in self._guard().items()):
                raise self._lose()
            intake_changed = self._seen.get(INTAKE) != snapshot.fields[INTAKE]
            self._seen = {name: snapshot.fields[name] for name in (INTAKE, OUTCOME)}
            if intake_changed:
                self.intake = Intake.model_validate_json(self._seen[INTAKE])
            return snapshot

    def fetch(self, span: Span) -> list[Entry]:
        return self.read(spans=[span]).spans[0]

    def commit(self, outcome: Outcome, change: Change) -> None:
        written = change.put[OUTCOME] = outcome.dump()
        with self._exclusive:
            change.expect = self._guard()
            applied = self._call(lambda: self._store.apply(self.session, change))
            self._seen[OUTCOME], self.outcome = written, outcome
            if not applied:
                self.read()  # Raises, unless the change went through before and only its reply was lost.

    def apply_unless_input(self, change: Change) -> bool:
        """Make a change only if nothing has arrived since the last read."""
        change.expect = self._guard() | {INTAKE: self._seen[INTAKE]}
        return self._call(lambda: self._store.apply(self.session, change))

    def hand_over(self) -> None:
        self._call(lambda: self._store.apply(self.session, Change({FENCE: self.fence}, enqueue=True)))

    def _guard(self) -> dict[str, bytes]:
        return {FENCE: self.fence} | ({OUTCOME: self._seen[OUTCOME]} if self._seen else {})

    def _call[Result](self, function: Callable[[], Result]) -> Result:
        """A lease stays lost, so a decoder that took a failed read for the file's end cannot get that committed."""
        self.touch()
        deadline = self.last_used + OUTAGE_PATIENCE
        while not self.lost and time.monotonic() < deadline:
            try:
                return function()
            except UnavailableError:
                time.sleep(0.25)
        raise self._lose()

    def _lose(self) -> LeaseLostError:
        self.lost = True
        return LeaseLostError()
