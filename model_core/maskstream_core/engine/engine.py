"""The engine's verbs."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from maskstream_core.engine.pipeline import Pipeline, Step
from maskstream_core.engine.selection.questions import Question, questions
from maskstream_core.engine.state import ChapterSpan, State
from maskstream_core.engine.state.formats import load_state, save_state
from maskstream_core.engine.state.log import LogReader
from maskstream_core.engine.support.context import LABELLED, Context
from maskstream_core.engine.support.journal import Journal, complete
from maskstream_core.engine.tracking.linking import Links, link
from maskstream_core.interfaces import Models
from maskstream_core.language import private
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import Frame, Log, Notice, Output, Request, Video


class Engine:
    """Holds the models and nothing about any stream, so any number of threads may share one.

    States are immutable: after a failed step, the one before it is still good. `on_progress` is called between model
    calls, from any thread, so that a caller can tell a long step from a hung one.
    """

    def __init__(self, models: Models, tracking: TrackerSettings | None = None) -> None:
        self.models = models
        self.tracker = Tracker(models.segmenter.labels, tracking or TrackerSettings(), models.scorers)
        self.labels, self.checkpoints = (*models.segmenter.labels, *private.LABELS), models.checkpoints
        self.device, self.parallelism = models.device, models.parallelism
        self.observer: Callable[[str, float], None] = lambda name, value: None
        """Is told of each "keyframe" and each "batch_size"."""

    def start(self) -> State:
        return State(self.models.fingerprint, self.checkpoints)

    def save(self, state: State) -> bytes:
        return save_state(state)

    def restore(self, data: bytes) -> State:
        """From this release or an earlier one. After a change of models, appearance is learned afresh."""
        state = load_state(data)
        if state.fingerprint == self.models.fingerprint:
            return state
        state = state.for_other_models(self.models.fingerprint, self.checkpoints)
        message = "The models changed during this session. Ids carried on, and appearance was learned afresh."
        return replace(state, masking=state.masking.noting(Notice("model_changed", message)))

    def step(
        self, state: State, frame: Frame, request: Request, on_progress: Callable[[], None] = lambda: None
    ) -> tuple[State, Output]:
        """Take in a live stream's next frame."""
        context, no_log = Context(self.models, request, on_progress, live=True), LogReader(lambda position: iter(()))
        (step,) = self._steps(Pipeline(context, self.tracker, lambda start: iter([frame]), no_log), state)
        return step.state, step.output

    def run(
        self, state: State, video: Video, log: Log, request: Request, on_progress: Callable[[], None] = lambda: None
    ) -> Iterator[Step]:
        """Work through a file. Any step's state, with the log so far, is a checkpoint that gives the same results."""
        return self._steps(
            Pipeline(Context(self.models, request, on_progress), self.tracker, video, LogReader(log)), state
        )

    def finish(self, state: State, request: Request) -> tuple[Output, list[Notice]]:
        """After the last frame: the remaining track ends, and what the caller should know."""
        report, notices = state.masking.report, list(state.masking.report.notices)
        for number, sentence in request.expressions.items():
            if number not in report.matched:
                why = f' (nothing fits "{words}")' if (words := report.failures.get(number)) else ""
                notices.append(Notice("no_match", f"Nothing matched sentence {number}: {sentence}{why}"))
        if request.redact and not (request.expressions or request.prompts) and LABELLED not in report.matched:
            sought = " or ".join(sorted(request.labels)) or "object"
            notices.append(Notice("no_match", f"No {sought} was found."))
        for number in sorted(set(range(len(request.prompts))) - state.masking.placed):
            notices.append(Notice("prompt_missed", f"Prompt {number} is on a frame after the last."))
        if request.redact:
            return Output(ended=[own for _, own in sorted(state.covering.spans.items())]), notices
        return Output(ended=report.ending(state.masking.objects.followed)[1]), notices

    def questions(self, video: Video, request: Request) -> list[list[Question]]:
        """What the selector would be asked for each of a short clip's sentences. For training one."""
        context, entries = Context(self.models, request), list[bytes]()
        log = LogReader(lambda position: iter(entries[position:]))
        for step in Pipeline(context, self.tracker, video, log).track_to_log(self.start()):
            entries += step.entries
        chapter = log.chapter(ChapterSpan(0, len(entries)))
        linked = link(self.tracker, Links(), chapter.keyframes, chapter.pieces, step.state.tracking.next_id)
        work = questions(context, Journal(self.parallelism), chapter, linked)
        return complete(work, context.on_progress)

    def _steps(self, pipeline: Pipeline, state: State) -> Iterator[Step]:
        for step in pipeline.steps(state):
            if step.tracked:
                self.observer("keyframe", step.tracked)
            yield step
