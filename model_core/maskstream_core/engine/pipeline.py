"""The one driver. Data goes one way, through a folder for each stage:

    frames -> keyframes/ -> tracking/ -> grounding/ -> selection/ -> masks/ -> redaction/ -> records

A file is tracked to its end first, linked and chosen from with hindsight, and then decoded a second time for its masks.
On a live stream each frame goes all the way at once. Every step gives a state from which the work can go on elsewhere.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import tee
from typing import NamedTuple

from msgspec.structs import replace

from maskstream_core.engine.grounding.snapshots import snapshot
from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.keyframes.split import split_again, split_file, split_live
from maskstream_core.engine.masks.backward import Gap, is_cut_short, not_followed, plan, step_back
from maskstream_core.engine.masks.forward import mask_frame, mask_keyframe
from maskstream_core.engine.masks.scene import Scene
from maskstream_core.engine.redaction.covers import cover_file, cover_live
from maskstream_core.engine.redaction.sweep import swept
from maskstream_core.engine.selection import hindsight, online
from maskstream_core.engine.selection.pointed import with_holders
from maskstream_core.engine.state import State
from maskstream_core.engine.state.entries import Entry, Selected
from maskstream_core.engine.state.log import LogReader, append, append_selection, end_chapter
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal
from maskstream_core.engine.support.prefetch import Window, prefetch
from maskstream_core.engine.tracking import crops
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.linking import link
from maskstream_core.engine.tracking.track import Tracked, track
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import Output, Stage, Video


@dataclass(frozen=True)
class Step:
    state: State
    stage: Stage
    done: int
    """Frames that this stage has finished."""
    entries: list[bytes] = field(default_factory=list)
    """To append to the log."""
    output: Output = field(default_factory=Output)
    tracked: int = 0
    """How many keyframes it took through the detector."""


Pass = Generator[Step, None, State]
"""Yields its steps, and returns the state that it ends in."""


@dataclass(frozen=True)
class Pipeline:
    context: Context
    tracker: Tracker
    video: Video
    """On a live stream it gives the next frame alone."""
    log: LogReader

    def steps(self, state: State) -> Iterator[Step]:
        # Release 0.1.0 kept no log of a file with no sentence, so one that it began goes on as a stream would.
        if self.context.live or (state.cursor.done and not state.log_length):
            yield from self._straight_through(state)
            return
        if state.cursor.stage == "track":
            state = yield from self.track_to_log(state)
        if state.cursor.stage == "select":
            state = yield from self._select_from_log(state)
        yield from self._mask_from_log(state)

    def _straight_through(self, state: State) -> Iterator[Step]:
        context = self.context
        for segment, tracking, keyframe, *_ in self._tracked(state, for_masks=True):
            state = _after(state.tracked(tracking, keyframe), segment)
            if keyframe is None:
                scene, (masking, output) = None, mask_frame(context, state.masking, segment)
            else:
                state, scene = self._scene_chosen_online(state, segment, keyframe)
                masking, output = mask_keyframe(context, state.masking, scene, tracking.prompt_ids, tracking.labels)
            state = replace(state, masking=masking)
            if context.request.redact:
                covered = cover_live(state.covering, segment, scene, state.tracking.next_id)
                state, output = state.covered(output, covered, tracking.labels)
            yield Step(state, "track", state.cursor.done, output=output, tracked=keyframe is not None)

    def track_to_log(self, state: State) -> Pass:
        """The first pass keeps all that selection needs of the pixels, as they go by."""
        context, wanted = self.context, self.context.profile.crops_per_track
        needs_pixels = bool(context.subjects or context.request.redact)
        entries, added = list[bytes](), False
        for segment, tracking, keyframe, pieces, is_added in self._tracked(state, for_masks=False):
            assert keyframe is not None
            position, logged = state.cursor.keyframes, list[Entry]([keyframe, *pieces])
            state = _after(state.tracked(tracking, keyframe), segment).at(keyframes=position + 1)
            if needs_pixels:
                gathered = crops.gather(state.crops, keyframe, segment, wanted)
                gathered, ended = crops.release(gathered, {own.key for own in keyframe.detections}, wanted)
                kept = snapshot(context, position, keyframe, segment, state.snapshot_time)
                state = replace(state, crops=gathered, snapshot_time=keyframe.time if kept else state.snapshot_time)
                # Every object has a piece that is surer than these.
                doubtful = {own.key for own in pieces if own.belief <= self.tracker.settings.kept}
                logged += [*(own for own in ended if own.key not in doubtful), *filter(None, [kept])]
            state, saved = append(state, logged)
            entries += saved
            if hindsight.is_full(state.cursor.keyframes):
                state, saved = end_chapter(state, wanted)
                entries += saved
            if not is_added:
                yield Step(state, "track", state.cursor.done, entries, tracked=added + 1)
                entries = []
            added = is_added
        state, entries = end_chapter(state, wanted)
        state = replace(state, schedule=None).at(stage="select")
        yield Step(state, "track", state.cursor.done, entries)
        return state

    def _select_from_log(self, state: State) -> Pass:
        """Each chapter in turn, with a step for each model call. Nothing is decoded."""
        context, frames, count = self.context, state.cursor.done, len(state.chapters)
        for number, chapter in self.log.chapters(state):
            journal = Journal(context.look_ahead, self.log.notes(state))
            linked = link(self.tracker, state.links, chapter.keyframes, chapter.pieces, state.tracking.next_id)
            work = hindsight.select(context, journal, chapter, linked, state.holders)
            try:
                while True:
                    state, entries = append(state, [next(work)])
                    yield Step(state, "select", frames * number // count, entries)
            except StopIteration as finished:
                selection, holders, next_id = finished.value
            state = replace(
                state, links=linked.links, holders=holders, tracking=state.tracking.reserving_up_to(next_id)
            )
            state, entries = append_selection(state, Selected(selection, *plan(context, chapter.keyframes, selection)))
            yield Step(state, "select", frames * (number + 1) // count, entries)
        state = state.at(stage="render", frame=-1, done=0, chapter=0)
        yield Step(state, "select", frames)
        return state

    def _mask_from_log(self, state: State) -> Iterator[Step]:
        """The second pass. Before it masks a keyframe, it follows back the objects that appear soon after it."""
        context, last_seen = self.context, self.log.last_frames(state)
        # Tracking has done so, but not in a file that release 0.1.0 tracked.
        state = replace(state, tracking=state.tracking.reserving_for(range(len(context.request.prompts))))
        window = Window(self._logged(state))
        for (scene, chapter, gaps), _ in prefetch(lambda logged: logged.scene.encode(), window, context.look_ahead):
            while state.backward.gaps_done < len(gaps):
                gap = gaps[state.backward.gaps_done]
                state = replace(state, backward=step_back(context, state.backward, gap, lambda n: window[n].scene))
                yield Step(state, "render", state.cursor.done)

            backward, scene = state.backward.reaching(scene)
            if context.request.redact and is_cut_short(gaps, scene, state.masking.objects):
                state = replace(state, masking=state.masking.noting(not_followed(scene)))
            followed = state.masking.objects.followed.items()
            may_return = {id for id, own in followed if own.prompts or last_seen.get(id, -1) > scene.keyframe.index}
            masking, output = mask_keyframe(context, state.masking, scene, state.tracking.prompt_ids, may_return)
            state = _after(replace(state, masking=masking, backward=backward), scene.segment).at(chapter=chapter)
            window.release_oldest()
            if context.request.redact:
                covered = cover_file(state.covering, scene, (own.scene for own in window), state.tracking.next_id)
                later = (id for id, last in last_seen.items() if last > scene.keyframe.index)
                state, output = state.covered(output, covered, later)
            yield Step(state, "render", state.cursor.done, output=output)

    def _tracked(self, state: State, *, for_masks: bool) -> Iterator[Tracked]:
        context, prompted, after = self.context, state.tracking.prompt_ids, state.cursor.frame
        if context.live:
            reworded = context.subjects.keys() != state.recent.judgements.keys()
            segments = split_live(context, self.video(after + 1), state.schedule, prompted, force=reworded)
        else:
            segments = split_file(context, self.video, after, state.schedule, prompted, for_masks=for_masks)
        tracked = track(context, self.tracker, state.tracking, segments, in_pieces=not for_masks)
        if context.request.redact:
            return (own for _, own in prefetch(partial(swept, context), tracked, context.look_ahead))
        return tracked

    def _logged(self, state: State) -> Iterator["_Logged"]:
        logged, again = tee(self.log.keyframes_to_mask(state))
        segments = split_again(self.video, state.cursor.frame, (keyframe.index for keyframe, _, _ in again))
        for segment, (keyframe, chapter, selected) in zip(segments, logged, strict=False):
            scene = Scene.of(self.context, segment, keyframe, selected.selection)
            yield _Logged(scene, chapter, selected.gaps.get(keyframe.index, []))

    def _scene_chosen_online(self, state: State, segment: Segment, keyframe: Keyframe) -> tuple[State, Scene]:
        context, image, visible = self.context, segment.frame.image, state.masking.objects.masks.boxes
        recent, tracking, selection = online.select(context, state.recent, state.tracking, keyframe, image, visible)
        selection, holders = with_holders(selection, state.holders, recent.keyframes)
        state = replace(state, recent=recent, tracking=tracking, holders=holders)
        scene = Scene.of(context, segment, keyframe, selection)
        if keyframe.pointed and keyframe.camera is not None:
            state = replace(state, masking=state.masking.noting(not_followed(scene)))
        return state, scene


class _Logged(NamedTuple):
    scene: Scene
    chapter: int
    gaps: list[Gap]


def _after(state: State, segment: Segment) -> State:
    done = state.cursor.done + len(segment.between) + 1
    return replace(state, schedule=segment.schedule).at(frame=segment.frame.index, done=done)
