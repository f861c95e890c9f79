"""The one driver. Data goes one way, through a folder for each stage:

    frames -> keyframes/ -> tracking/ -> grounding/ -> selection/ -> masks/ -> records

With no sentence to wait for, each segment goes all the way at once. So does a live stream, which is a file with no
look-ahead. A file with sentences is tracked to its end first, chosen from with hindsight, and then decoded a second
time for its masks. Every step gives a state from which the work can go on elsewhere.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from dataclasses import replace as changed
from itertools import tee
from typing import NamedTuple

from msgspec.structs import replace

from maskstream_core.engine.grounding.snapshots import snapshot
from maskstream_core.engine.keyframes.schedule import rescheduled, scheduled
from maskstream_core.engine.keyframes.segments import Segment, segments
from maskstream_core.engine.masks.backward import Gap, find_gaps, last_frames, step_back
from maskstream_core.engine.masks.forward import mask_frame, mask_keyframe
from maskstream_core.engine.masks.scene import Scene
from maskstream_core.engine.selection import hindsight, online
from maskstream_core.engine.selection.selection import Seeds, everything
from maskstream_core.engine.state import State
from maskstream_core.engine.state.entries import Selected
from maskstream_core.engine.state.log import LogReader, append, append_selection, closing_chapter
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal
from maskstream_core.engine.support.prefetch import Window, prefetch
from maskstream_core.engine.tracking import crops
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.track import Tracking, detect, track
from maskstream_core.interfaces import Queries
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import Frame, Output, Stage, Video


@dataclass(frozen=True)
class Step:
    state: State
    stage: Stage
    done: int
    """Frames that this stage has finished."""
    entries: list[bytes] = field(default_factory=list)
    """To append to the log."""
    output: Output = field(default_factory=Output)
    tracked: bool = False
    """Whether it took a keyframe through the detector."""


Pass = Generator[Step, None, State]
"""Yields its steps, and returns the state that it ends in."""


@dataclass(frozen=True)
class Pipeline:
    context: Context
    tracker: Tracker
    video: Video
    log: LogReader
    live: bool = False
    """Then `video` gives the next frame alone."""

    def steps(self, state: State) -> Iterator[Step]:
        if self.live or not self.context.request.expressions:
            yield from self._stream(state)
            return
        if state.cursor.stage == "track":
            state = yield from self.track_to_log(state)
        if state.cursor.stage == "select":
            state = yield from self._select(state)
        yield from self._mask_from_log(state)

    def _stream(self, state: State) -> Iterator[Step]:
        """Each segment through every stage."""
        context = self.context
        for (segment, tracking, keyframe), scene in prefetch(self._encoded, self._tracked(state), self._look_ahead):
            state = _after(replace(state, tracking=tracking), segment)
            if keyframe is None:
                masking, output = mask_frame(context, state.masking, segment)
            else:
                if scene is None:
                    state, scene = self._select_online(state, segment, keyframe)
                masking, output = mask_keyframe(
                    context, state.masking, scene, Seeds(), tracking.prompt_ids, tracking.labels
                )
            state = replace(state, masking=masking)
            yield Step(state, "track", state.cursor.done, output=output, tracked=keyframe is not None)

    def track_to_log(self, state: State) -> Pass:
        """The first pass: all that selection needs of the pixels is kept as it goes by."""
        wanted = self.context.profile.crops_per_track
        for segment, tracking, keyframe in self._tracked(state, with_pictures=False):
            assert keyframe is not None
            image, position = segment.frame.image, state.cursor.keyframes
            gathered, ended = crops.release(crops.gather(state.crops, keyframe, image, wanted), tracking.keys, wanted)
            state = _after(replace(state, tracking=tracking, crops=gathered), segment).at(keyframes=position + 1)
            state, entries = append(state, [keyframe, *ended, *snapshot(self.context, position, image)])
            if hindsight.is_full(state.cursor.keyframes):
                state, entries = self._ending_chapter(state, entries)
            yield Step(state, "track", state.cursor.done, entries, tracked=True)
        state, entries = self._ending_chapter(state, []) if state.cursor.keyframes else (state, [])
        state = replace(state, schedule=None).at(stage="select")
        yield Step(state, "track", state.cursor.done, entries)
        return state

    def _select(self, state: State) -> Pass:
        """Each chapter in turn, with a step for each model call. It decodes nothing."""
        context, frames, count = self.context, state.cursor.done, len(state.chapters)
        for number, chapter in self.log.chapters(state):
            journal = Journal(self._look_ahead, self.log.notes(state))
            work = hindsight.select(context, journal, state.links, chapter, state.tracking.next_id)
            try:
                while True:
                    state, entries = append(state, [next(work)])
                    yield Step(state, "select", frames * number // count, entries)
            except StopIteration as finished:
                links, selection = finished.value
            keyframes = chapter.keyframes
            selected = Selected(
                selection, find_gaps(context, keyframes, selection), last_frames(context, keyframes, selection)
            )
            state = replace(state, links=links, tracking=state.tracking.reserving(hindsight.ids_needed(context)))
            state, entries = append_selection(state, selected)
            yield Step(state, "select", frames * (number + 1) // count, entries)
        state = state.at(stage="render", frame=-1, done=0, chapter=0)
        yield Step(state, "select", frames)
        return state

    def _mask_from_log(self, state: State) -> Iterator[Step]:
        """The second pass. Before it masks a keyframe, it follows back the objects that appear soon after it."""
        context, last_seen = self.context, self.log.last_frames(state)
        state = replace(state, tracking=state.tracking.reserving_for(range(len(context.request.prompts))))
        window = Window(self._logged_scenes(state))
        for (scene, chapter, gaps), _ in prefetch(lambda logged: logged.scene.encode(), window, self._look_ahead):
            while state.backward.gaps_done < len(gaps):
                gap = gaps[state.backward.gaps_done]
                state = replace(state, backward=step_back(context, state.backward, gap, lambda n: window[n].scene))
                yield Step(state, "render", state.cursor.done)

            index, followed = scene.keyframe.index, state.masking.objects.followed
            backward, seeds = state.backward.passing(index)
            may_return = {id for id, own in followed.items() if own.prompts or last_seen.get(id, -1) > index}
            masking, output = mask_keyframe(context, state.masking, scene, seeds, state.tracking.prompt_ids, may_return)
            state = _after(replace(state, masking=masking, backward=backward), scene.segment).at(chapter=chapter)
            window.release_oldest()
            yield Step(state, "render", state.cursor.done, output=output)

    def _tracked(self, state: State, *, with_pictures: bool = True) -> Iterator["_Tracked"]:
        def queries(segment: Segment) -> Queries | None:
            return detect(self.context, segment.frame) if segment.end.is_keyframe else None

        tracking = state.tracking
        for segment, found in prefetch(queries, self._segments(state, with_pictures), self._look_ahead):
            keyframe = None
            if found is not None:
                tracking, keyframe = track(self.context, self.tracker, tracking, segment.end, found)
            yield _Tracked(segment, tracking, keyframe)

    def _segments(self, state: State, with_pictures: bool) -> Iterator[Segment]:
        request, profile = self.context.request, self.context.profile
        # Memory follows a pointed object forwards only, as on a stream, and needs keyframes as close.
        interval = profile.live_interval if self.live or request.prompts else profile.interval
        previous, frames = self._frames(state)
        items = scheduled(state.schedule, frames, interval, request, state.tracking.prompt_ids)
        if not self.live:
            return segments(items, previous, with_pictures=with_pictures)
        reworded = request.expressions.keys() != state.recent.judgements.keys()
        return (Segment(changed(item, is_keyframe=item.is_keyframe or reworded)) for item in items)

    def _logged_scenes(self, state: State) -> Iterator["_Logged"]:
        logged, again = tee(self.log.keyframes_to_mask(state))
        previous, frames = self._frames(state)
        found = segments(rescheduled(frames, (keyframe.index for keyframe, _, _ in again)), previous)
        for segment, (keyframe, chapter, selected) in zip(found, logged, strict=False):
            scene = Scene.of(self.context, segment, keyframe, selected.selection)
            yield _Logged(scene, chapter, selected.gaps.get(keyframe.index, []))

    def _frames(self, state: State) -> tuple[Frame | None, Iterator[Frame]]:
        """The keyframe on which a file's pass last stopped, if it has, and the frames after it."""
        frames = self.video(max(state.cursor.frame, 0))
        return None if self.live or state.cursor.frame < 0 else next(frames), frames

    def _encoded(self, tracked: "_Tracked") -> Scene | None:
        """A file with no sentence knows its targets at once, so SAM can work ahead too."""
        if self.live or tracked.keyframe is None:
            return None
        scene = Scene.of(self.context, tracked.segment, tracked.keyframe, everything(tracked.tracking.labels))
        scene.encode()
        return scene

    def _select_online(self, state: State, segment: Segment, keyframe: Keyframe) -> tuple[State, Scene]:
        visible = {id: own.target.label for id, own in state.masking.objects.visible.items()}
        recent, tracking, selection = online.select(
            self.context, state.recent, state.tracking, keyframe, segment.frame.image, visible
        )
        return replace(state, recent=recent, tracking=tracking), Scene.of(self.context, segment, keyframe, selection)

    def _ending_chapter(self, state: State, entries: list[bytes]) -> tuple[State, list[bytes]]:
        _, open_tracks = crops.release(state.crops, (), self.context.profile.crops_per_track)
        state, last = append(replace(state, crops={}), open_tracks)
        return closing_chapter(state), entries + last

    @property
    def _look_ahead(self) -> int:
        return 0 if self.live else self.context.models.parallelism


class _Tracked(NamedTuple):
    segment: Segment
    tracking: Tracking
    keyframe: Keyframe | None


class _Logged(NamedTuple):
    scene: Scene
    chapter: int
    gaps: list[Gap]


def _after(state: State, segment: Segment) -> State:
    done = state.cursor.done + len(segment.between) + 1
    return replace(state, schedule=segment.schedule).at(frame=segment.frame.index, done=done)
