"""What a live stream and a file have in common while a worker runs them."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

from maskstream.options import match_labels
from maskstream.records import EndRecord, SessionWarning
from maskstream.sessions.layout import Focus
from maskstream.worker.draft import Draft
from maskstream.worker.lease import Lease
from maskstream_core.types import Prompt, Request

if TYPE_CHECKING:
    from maskstream_core.engine import Engine, State

Next = Literal["more", "idle", "finished"]


class Runner(ABC):
    """Takes up a session at its last checkpoint. After a turn that raises, it must not be used again."""

    def __init__(self, engine: Engine, lease: Lease, saved: bytes | None, focus: Focus) -> None:
        self.engine = engine
        self.lease = lease
        self.state: State = engine.restore(saved) if saved else engine.start()
        self.refocus(focus)

    @abstractmethod
    def turn(self) -> Next:
        """Do a little work and commit it."""

    @abstractmethod
    def checkpoint(self) -> None:
        """Leave nothing for the next worker to replay."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever runs between turns. This may wait for a model call."""

    def refocus(self, focus: Focus) -> None:
        spec = self.lease.spec
        self.focus = focus
        self.request = Request(
            profile=spec.options.profile,
            expressions=focus.expressions,
            labels=match_labels(spec.options.labels, self.engine.labels),
            prompts=tuple(
                Prompt(
                    prompt.frame or 0, prompt.box, tuple((point.x, point.y, point.inside) for point in prompt.points)
                )
                for prompt in focus.prompts
            ),
            min_score=0 if spec.options.redact else spec.options.min_score,
            max_objects=spec.max_objects,
            redact=spec.options.redact,
        )

    def conclude(self, draft: Draft) -> EndRecord:
        """Add the last track ends to a draft, and return the record that would close it."""
        output, notices = self.engine.finish(self.state, self.request)
        draft.add(output)
        warnings = [SessionWarning(code=notice.code, message=notice.message) for notice in notices]
        return EndRecord(frames=draft.outcome.frames, warnings=warnings)
