"""The engine's verbs."""

from collections.abc import Callable, Iterator
from dataclasses import replace as changed

from msgspec.structs import replace

from maskstream_core.engine import live, render
from maskstream_core.engine.files import FileJob, Step
from maskstream_core.engine.slow import complete
from maskstream_core.engine.state import Keyframe, Recent, State, pack, unpack
from maskstream_core.engine.survey import survey
from maskstream_core.interfaces import Models, Tracks
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import Frame, Log, Notice, Output, Request, Video


class Engine:
    """Holds the models and nothing about any stream, so any number of threads may share one.

    States are immutable: after a failed step, the one before it is still good.
    """

    def __init__(self, models: Models, tracking: TrackerSettings | None = None) -> None:
        self.models, self.tracker = models, Tracker(models.segmenter.labels, tracking or TrackerSettings())
        self.labels, self.checkpoints = models.segmenter.labels, models.checkpoints
        self.device, self.parallelism = models.device, models.parallelism
        self.observer: Callable[[str, float], None] = lambda name, value: None
        """Is told of each "keyframe" and each "batch_size"."""

    def start(self) -> State:
        return State(self.models.fingerprint, self.checkpoints)

    def save(self, state: State) -> bytes:
        return pack(state)

    def restore(self, data: bytes) -> State:
        """After a change of models, ids and boxes carry on, and appearance is learned afresh."""
        state = unpack(data, State)
        if state.fingerprint == self.models.fingerprint:
            return state
        roster = replace(state.roster, tracks=tuple(replace(item, memory=None) for item in state.roster.tracks))
        shown = tuple(replace(item, trail=None) for item in state.shown)
        state = replace(state, fingerprint=self.models.fingerprint, checkpoints=self.checkpoints, shown=shown)
        message = "The models changed during this session. Ids carried on, and appearance was learned afresh."
        return replace(state, roster=roster, recent=Recent(state.recent.keyframes)).noting(
            Notice("model_changed", message)
        )

    def step(self, state: State, frame: Frame, request: Request) -> tuple[State, Output]:
        """Take a live stream's next frame through all three stages."""
        after, output = live.step(self.models, self.tracker, state, frame, request)
        if after.roster is not state.roster:
            self.observer("keyframe", 1)
        return after, output

    def run(self, state: State, video: Video, log: Log, request: Request) -> Iterator[Step]:
        """Work through a file. Any step's state, with the log so far, is a checkpoint that gives the same results."""
        for step in FileJob(self.models, self.tracker, video, log, request).steps(state):
            if step.stage == step.state.stage == "track":
                self.observer("keyframe", 1)
            yield step

    def finish(self, state: State, request: Request) -> tuple[Output, list[Notice]]:
        """After the last frame: the remaining track ends, and what the caller should know."""
        notices = list(state.notices)
        for number, sentence in request.expressions.items():
            if number not in state.matched:
                notices.append(Notice("no_match", f"Nothing matched sentence {number}: {sentence}"))
        for number in sorted(set(range(len(request.prompts))) - state.placed):
            notices.append(Notice("prompt_missed", f"Prompt {number} is on a frame after the last."))
        return Output(ended=render.retire(state, lambda shown: False)[1]), notices

    def survey(self, video: Video, request: Request) -> tuple[Tracks, list[int]]:
        """What a file's sentences would be judged by, and its keyframes' indexes. For training a selector."""
        job = FileJob(self.models, self.tracker, video, lambda start: iter(()), changed(request, expressions={0: ""}))
        keyframes = [unpack(entry, Keyframe) for step in job.track(self.start()) for entry in step.entries]
        return complete(survey(self.models, keyframes, video, request))[0], [k.index for k in keyframes]
