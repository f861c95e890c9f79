"""A file's three stages. Each yields a step for every keyframe, and can start again from any of them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import prompts, render
from maskstream_core.engine.backtrack import backtrack
from maskstream_core.engine.fill import Side, fill
from maskstream_core.engine.motion import Watch, thumbnail, watch
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.runs import Run, drifts, runs
from maskstream_core.engine.select_file import Slow, cast, choose, survey
from maskstream_core.engine.state import Casting, Keyframe, Role, Shown, State, pack, unpack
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
            return seen.due(frame.time, PROFILES[self.request.profile].interval) or bool(
                prompts.due(state, self.request, frame.index)
            )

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
                state, output = self._paint(
                    state, before, run, keyframe, render.everything(state), render.while_tracked(state)
                )
                yield Step(state, "track", state.done, output=output)
        if self.request.expressions:
            yield Step(replace(state, stage="select", watch=None, placed=frozenset()), "track", state.done)

    def _select(self, state: State) -> Iterator[Step]:
        while state.position < state.keyframes:
            count = min(CHAPTER, state.keyframes - state.position)
            keyframes = [unpack(entry, Keyframe) for entry in islice(self.log(state.position), count)]
            work = self._cast(state, keyframes)
            try:
                while True:
                    next(work)
                    yield Step(state, "select", state.done * state.position // state.keyframes)
            except StopIteration as finished:
                state, casting = finished.value
            state = replace(state, position=state.position + count)
            yield Step(state, "select", state.done * state.position // state.keyframes, [pack(casting)])
        yield Step(replace(state, stage="render", cursor=-1, done=0, position=0), "select", state.done)

    def _cast(self, state: State, keyframes: list[Keyframe]) -> Slow[tuple[State, Casting]]:
        tracks, roles = yield from survey(self.models, keyframes, self.video, self.request)
        choices = {}
        for number, sentence in self.request.expressions.items():
            choices[number] = choose(self.models, tracks, sentence)
            yield
        chosen = cast(roles, choices)
        extra = yield from backtrack(
            self.models.outliner, keyframes, chosen, self.video, PROFILES[self.request.profile]
        )
        last = {chosen[s.serial].id: k.index for k in keyframes for s in k.sightings if s.serial in chosen}
        return state, Casting(chosen, extra, last)

    def _render(self, state: State) -> Iterator[Step]:
        keyframes = (
            unpack(entry, Keyframe) for entry in islice(self.log(state.position), state.keyframes - state.position)
        )
        keyframe = next(keyframes, None)
        chapter, casting = -1, Casting({}, {}, {})
        last = {n: index for entry in self.log(state.keyframes) for n, index in unpack(entry, Casting).last.items()}
        for before, run in self._runs(state, lambda frame: keyframe is not None and frame.index >= keyframe.index):
            assert keyframe is not None
            if chapter != state.position // CHAPTER:
                chapter = state.position // CHAPTER
                casting = unpack(next(self.log(state.keyframes + chapter)), Casting)
            whole = replace(keyframe, sightings=(*keyframe.sightings, *casting.extra.get(keyframe.index, ())))

            def stays(shown: Shown, index: int = keyframe.index) -> bool:
                return bool(shown.patch or shown.prompts) or last.get(shown.role.id, -1) > index

            state, output = self._paint(state, before, run, whole, casting.roles, stays)
            state = replace(state, position=state.position + 1)
            keyframe = next(keyframes, None)
            yield Step(state, "render", state.done, output=output)

    def _runs(self, state: State, is_key: Callable[[Frame], bool]) -> Iterator[tuple[np.ndarray, Run]]:
        """The runs after the cursor, each with the thumbnail of the keyframe before it (or, for the first, its own)."""
        pixels = PROFILES[self.request.profile].fill_pixels
        frames = self.video(max(state.cursor, 0))
        before = thumbnail(next(frames).image, pixels) if state.cursor >= 0 else None
        for run in runs(frames, pixels, is_key):
            yield run.picture if before is None else before, run
            before = run.picture

    def _paint(
        self,
        state: State,
        before: np.ndarray,
        run: Run,
        keyframe: Keyframe,
        roles: Mapping[int, Role],
        stays: Callable[[Shown], bool],
    ) -> tuple[State, Output]:
        """Draw the keyframe, then fill the frames before it from both sides, or from one if a cut lies between."""
        earlier, joined = state.shown, keyframe.camera is not None
        pictures = [frame.image for frame in run.between]
        old = render.masks_of(earlier)
        onward = cache(lambda: drifts(before, [*pictures, run.picture] if joined else pictures))
        drift = onward()[-1] if old and joined else None
        state = render.redraw(self.models.outliner, state, run.key, keyframe, drift, roles, self.request)
        new = render.masks_of(state.shown)
        backward = drifts(run.picture, pictures[::-1])[::-1] if joined and (old or new) else []
        results = []
        for number, frame in enumerate(run.between):
            share = (number + 1) / (len(pictures) + 1)
            sides = [Side(old, onward()[number], 1 - share)] if old or backward else []
            sides += [Side(new, backward[number], share)] if backward else []
            objects = (*state.shown, *earlier) if share < 0.5 or not joined else (*earlier, *state.shown)
            state, result = render.emit(state, frame, objects, fill(sides) if sides else {}, self.request)
            results.append(result)
        state, result = render.emit(state, run.key, state.shown, new, self.request)
        state, ended = render.retire(state, stays)
        return state, Output([*results, result], ended)
