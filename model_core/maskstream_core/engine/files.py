"""A file's three stages. Each yields a step for every keyframe, and can start again from any of them."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from maskstream_core.engine import prompts, render
from maskstream_core.engine.ahead import ahead
from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.motion import Watch, watch
from maskstream_core.engine.paint import Scene, paint
from maskstream_core.engine.profiles import PROFILES, Profile
from maskstream_core.engine.runs import Run, runs
from maskstream_core.engine.select_file import select
from maskstream_core.engine.state import Casting, Keyframe, State, pack, unpack
from maskstream_core.engine.track import look, track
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
        if self.request.expressions:
            return self._log(state)
        return self._show(state)

    def _log(self, state: State) -> Iterator[Step]:
        for scene, after in self._tracked(state):
            done, keyframes = state.done + len(scene.run.between) + 1, state.keyframes + 1
            state = replace(after, cursor=scene.keyframe.index, done=done, keyframes=keyframes)
            yield Step(state, "track", done, [pack(scene.keyframe)])
        yield Step(replace(state, stage="select", watch=None, placed=frozenset()), "track", state.done)

    def _show(self, state: State) -> Iterator[Step]:
        tracked = ahead(lambda item: self._canvas(item[0]), self._tracked(state), self.models.parallelism)
        for (scene, after), canvas in tracked:
            # The tracker has gone on, and has set an id aside for each prompt here.
            state = replace(state, roster=after.roster.reserving(len(state.placed) - len(after.placed)))
            state, frames = paint(state, canvas, scene, self.request)
            state = replace(state, roster=after.roster, watch=after.watch)
            state, ended = render.retire(state, render.while_tracked(state))
            yield Step(state, "track", state.done, output=Output(frames, ended))

    def _tracked(self, state: State) -> Iterator[tuple[Scene, State]]:
        """Each run, and `state` with the roster, the watch and the prompts brought up to its end."""
        segmenter, request = self.models.segmenter, self.request
        looks = ahead(lambda item: look(segmenter, item[0].key, request), self._watched(state), self.models.parallelism)
        for (run, seen), queries in looks:
            roster, keyframe = track(self.tracker, state.roster, run.key, queries, seen.drift, request)
            due = prompts.due(state.placed, request, run.key.index)
            watched = Watch.at(seen.picture, run.key)
            state = replace(state, roster=roster.reserving(len(due)), watch=watched, placed=state.placed.union(due))
            yield Scene(run, keyframe, render.everything(roster)), state

    def _watched(self, state: State) -> Iterator[tuple[Run, Watch]]:
        """Each run, and what has happened in it. The pictures and the prompts alone decide where it ends."""
        seen, placed = state.watch, state.placed
        # Memory follows a pointed object forward only, as on a stream, and needs keyframes as close.
        interval = self._profile.live_interval if self.request.prompts else self._profile.interval

        def is_key(frame: Frame) -> bool:
            nonlocal seen
            seen = watch(seen, frame)
            return seen.due(frame.time, interval) or bool(prompts.due(placed, self.request, frame.index))

        for run in runs(self.video, state.cursor, is_key):
            assert seen is not None
            yield run, seen
            seen = Watch.at(seen.picture, run.key)
            placed = placed.union(prompts.due(placed, self.request, run.key.index))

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
        last = {n: index for entry in self.log(state.keyframes) for n, index in unpack(entry, Casting).last.items()}
        for scene, canvas in ahead(self._canvas, self._logged(state), self.models.parallelism):
            state, frames = paint(state, canvas, scene, self.request)
            state, ended = render.retire(state, render.until(last, scene.keyframe))
            state = replace(state, position=state.position + 1)
            yield Step(state, "render", state.done, output=Output(frames, ended))

    def _logged(self, state: State) -> Iterator[Scene]:
        entries = islice(self.log(state.position), state.keyframes - state.position)
        keyframes = (unpack(entry, Keyframe) for entry in entries)
        upcoming = deque(islice(keyframes, 1))
        chapter = lru_cache(1)(lambda number: unpack(next(self.log(state.keyframes + number)), Casting))
        found = runs(self.video, state.cursor, lambda frame: frame.index >= upcoming[0].index)
        for position, run in enumerate(found, state.position):
            keyframe, casting = upcoming.popleft(), chapter(position // CHAPTER)
            upcoming.extend(islice(keyframes, 1))
            yield Scene(run, keyframe.adding(casting.extra.get(keyframe.index, ())), casting.roles)

    def _canvas(self, scene: Scene) -> Canvas:
        canvas = render.canvas_for(self.models.outliner, scene.run.key, scene.keyframe, self.request)
        canvas.prepare(s.box for s in scene.keyframe.sightings if s.serial in scene.roles and not s.patch)
        return canvas
