"""A file's three stages. Each yields a step for every keyframe, and can start again from any of them."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import prompts, render
from maskstream_core.engine.motion import Watch, thumbnail, watch
from maskstream_core.engine.paint import paint
from maskstream_core.engine.profiles import PROFILES, Profile
from maskstream_core.engine.runs import Run, runs
from maskstream_core.engine.select_file import select
from maskstream_core.engine.state import Casting, Keyframe, State, pack, unpack
from maskstream_core.engine.track import track
from maskstream_core.interfaces import Models
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import Frame, Log, Output, Request, Stage, Video

CHAPTER = 4096
"""Keyframes judged together, about 17 minutes on `balanced`. It keeps the select stage's memory flat."""


@dataclass(frozen=True)
class Step:
    state: State
    stage: Stage
    done: int
    """Frames that this stage has finished."""
    entries: list[bytes] = field(default_factory=list)
    """To append to the log."""
    output: Output = field(default_factory=Output)


@dataclass(frozen=True)
class FileJob:
    models: Models
    tracker: Tracker
    video: Video
    log: Log
    request: Request

    @property
    def _profile(self) -> Profile:
        return PROFILES[self.request.profile]

    def steps(self, state: State) -> Iterator[Step]:
        for name, stage in ("track", self.track), ("select", self._select), ("render", self._render):
            if state.stage == name:
                for step in stage(state):
                    state = step.state
                    yield step

    def track(self, state: State) -> Iterator[Step]:
        """With no sentence there is nothing to wait for, and each run of frames is rendered at once."""
        seen = state.watch

        def is_key(frame: Frame) -> bool:
            nonlocal seen
            seen = watch(seen, frame)
            return seen.due(frame.time, self._profile.interval) or bool(prompts.due(state, self.request, frame.index))

        for before, run in self._runs(state, is_key):
            assert seen is not None
            roster, keyframe = track(
                self.models.segmenter, self.tracker, state.roster, run.key, seen.drift, self.request
            )
            seen = Watch.at(seen.picture, run.key)
            state = replace(state, roster=roster, watch=seen)
            if self.request.expressions:
                placed = state.placed.union(prompts.due(state, self.request, run.key.index))
                done = state.done + len(run.between) + 1
                state = replace(state, cursor=run.key.index, done=done, keyframes=state.keyframes + 1, placed=placed)
                yield Step(state, "track", done, [pack(keyframe)])
            else:
                roles = render.everything(state)
                state, frames = paint(self.models.outliner, state, before, run, keyframe, roles, self.request)
                state, ended = render.retire(state, render.while_tracked(state))
                yield Step(state, "track", state.done, output=Output(frames, ended))
        if self.request.expressions:
            yield Step(replace(state, stage="select", watch=None, placed=frozenset()), "track", state.done)

    def _select(self, state: State) -> Iterator[Step]:
        while state.position < state.keyframes:
            count = min(CHAPTER, state.keyframes - state.position)
            keyframes = [unpack(entry, Keyframe) for entry in islice(self.log(state.position), count)]
            work = select(self.models, state.roster, keyframes, self.video, self.request)
            try:
                while True:
                    next(work)
                    yield Step(state, "select", state.done * state.position // state.keyframes)
            except StopIteration as finished:
                roster, casting = finished.value
            state = replace(state, roster=roster, position=state.position + count)
            yield Step(state, "select", state.done * state.position // state.keyframes, [pack(casting)])
        yield Step(replace(state, stage="render", cursor=-1, done=0, position=0), "select", state.done)

    def _render(self, state: State) -> Iterator[Step]:
        entries = islice(self.log(state.position), state.keyframes - state.position)
        keyframes = (unpack(entry, Keyframe) for entry in entries)
        upcoming = deque(islice(keyframes, 1))
        last = {n: index for entry in self.log(state.keyframes) for n, index in unpack(entry, Casting).last.items()}
        chapter = lru_cache(1)(lambda number: unpack(next(self.log(state.keyframes + number)), Casting))
        for before, run in self._runs(state, lambda frame: frame.index >= upcoming[0].index):
            keyframe, casting = upcoming.popleft(), chapter(state.position // CHAPTER)
            keyframe = keyframe.adding(casting.extra.get(keyframe.index, ()))
            state, frames = paint(self.models.outliner, state, before, run, keyframe, casting.roles, self.request)
            state, ended = render.retire(state, render.until(last, keyframe.index))
            state = replace(state, position=state.position + 1)
            upcoming.extend(islice(keyframes, 1))
            yield Step(state, "render", state.done, output=Output(frames, ended))

    def _runs(self, state: State, is_key: Callable[[Frame], bool]) -> Iterator[tuple[np.ndarray, Run]]:
        """The runs after the cursor, each with the thumbnail of the keyframe before it (or, for the first, its own)."""
        pixels = self._profile.fill_pixels
        frames = self.video(max(state.cursor, 0))
        before = thumbnail(next(frames).image, pixels) if state.cursor >= 0 else None
        for run in runs(frames, pixels, is_key):
            yield run.picture if before is None else before, run
            before = run.picture
