"""The engine's verbs."""

from collections.abc import Callable, Iterator
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import prompts, render, select_live
from maskstream_core.engine.files import FileJob, Step
from maskstream_core.engine.fill import Side, fill
from maskstream_core.engine.motion import Watch, watch
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.select_file import survey
from maskstream_core.engine.state import Keyframe, Recent, State, pack, unpack
from maskstream_core.engine.track import track
from maskstream_core.interfaces import Models, Tracks
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import Frame, Log, Notice, Output, Prompt, Request, Video

_LIVE_PACE = 0.6
"""Live masks come from one side only, so keyframes are this much closer together."""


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
        state = replace(state, fingerprint=self.models.fingerprint, checkpoints=self.checkpoints)
        message = "The models changed during this session. Ids carried on, and appearance was learned afresh."
        return replace(state, roster=roster, recent=Recent(state.recent.keyframes)).noting(
            Notice("model_changed", message)
        )

    def step(self, state: State, frame: Frame, request: Request) -> tuple[State, Output]:
        """Take a live stream's next frame through all three stages."""
        seen = watch(state.watch, frame)
        asked_anew = request.expressions.keys() != state.recent.judgements.keys() or prompts.due(
            state, request, frame.index
        )
        if seen.drift and not asked_anew and not seen.due(frame.time, _LIVE_PACE * PROFILES[request.profile].interval):
            patches = fill([Side(render.masks_of(state.shown), seen.drift)])
            state, result = render.emit(replace(state, watch=seen), frame, state.shown, patches, request)
            return state, Output([result])

        self.observer("keyframe", 1)
        roster, keyframe = track(self.models.segmenter, self.tracker, state.roster, frame, seen.drift, request)
        state = replace(state, roster=roster, watch=Watch.at(seen.picture, frame))
        recent = select_live.remember(state.recent, keyframe)
        if request.expressions:
            recent, roles = select_live.select(self.models, recent, frame, request)
            roles = {
                s: r for s, r in roles.items() if s in render.everything(state) or r.id in render.masks_of(state.shown)
            }
        else:
            recent, roles = replace(recent, judgements={}), render.everything(state)
        state = render.redraw(
            self.models.outliner, replace(state, recent=recent), frame, keyframe, seen.drift, roles, request
        )
        state, result = render.emit(state, frame, state.shown, render.masks_of(state.shown), request)
        state, ended = render.retire(state, render.while_tracked(state))
        return state, Output([result], ended)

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
        work = survey(self.models, keyframes, video, request)
        while True:
            try:
                next(work)
            except StopIteration as finished:
                return finished.value[0], [keyframe.index for keyframe in keyframes]

    def warm_up(self) -> None:
        """Run each model once, so that the first request pays for no lazy set-up."""
        image = np.zeros((270, 480, 3), np.uint8)
        self.step(self.start(), Frame(0, 0.0, image, (270, 480)), Request(prompts=(Prompt(0, (100, 50, 300, 200)),)))
