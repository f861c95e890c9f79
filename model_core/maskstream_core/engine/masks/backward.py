"""Following a chosen object back from where it appears. The masks become seeds for the way forward."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace as changed
from functools import partial

import cv2
import msgspec
from msgspec.structs import replace

from maskstream_core.engine.keyframes.flow import Flow
from maskstream_core.engine.masks import settings
from maskstream_core.engine.masks.objects import Objects
from maskstream_core.engine.masks.propagate import Motion, propagate
from maskstream_core.engine.masks.scene import Scene
from maskstream_core.engine.selection.selection import Seeds, Selection
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.types import Notice, ObjectId


class Gap(msgspec.Struct, frozen=True, array_like=True):
    """The keyframes before an object appears, or several that were found together, as far as they are followed."""

    ids: tuple[ObjectId, ...]
    length: int


class Backward(msgspec.Struct, frozen=True):
    """How far the gaps that begin on the next keyframe have been filled."""

    gaps_done: int = 0
    steps_done: int = 0
    """Within the next gap."""
    objects: Objects = Objects()
    """That gap's objects, where they have been followed to."""
    seeds: dict[int, Seeds] = {}
    """By frame index: the masks that wait for the way forward."""

    def reaching(self, scene: Scene) -> tuple["Backward", Scene]:
        """When the way forward comes to a keyframe: what is left, and the scene with its seeds added."""
        later = dict(self.seeds)
        own = later.pop(scene.keyframe.index, Seeds())
        return Backward(seeds=later), changed(scene, seeds=scene.seeds | own)


def plan(
    context: Context, keyframes: Sequence[Keyframe], selection: Selection
) -> tuple[dict[int, list[Gap]], dict[ObjectId, int]]:
    """A chapter's gaps, by the index of the frame on which they begin, and each target's last appearance."""
    gaps, last_seen = defaultdict(list), dict[ObjectId, int]()
    reach = 0
    for place, keyframe in enumerate(keyframes):
        reach = place if keyframe.camera is None else max(reach, place - context.profile.backward_keyframes)
        while keyframe.index - keyframes[reach].index > settings.BACKWARD_FRAMES:
            reach += 1
        scores = {id: own.score for id, own in selection.detections(keyframe).items()}
        scores |= selection.seeds[keyframe.index].scores if keyframe.index in selection.seeds else {}
        appearing = sorted(scores.keys() & selection.targets.keys(), key=lambda id: (-scores[id], id))
        together = defaultdict(list)
        for id in appearing[: context.request.max_objects]:
            # Between two searches, the way forward does as well.
            if selection.targets[id].expressions and not (selection.targets[id].is_found and id in last_seen):
                first = max(reach, _first_unreached(keyframes, last_seen.get(id), place))
                together[first, selection.targets[id].company or id].append(id)
        for (first, _), ids in together.items():
            if first < place:
                gaps[keyframes[first].index].append(Gap(tuple(ids), place - first))
        last_seen |= dict.fromkeys(appearing, place)
    last_frames = {id: keyframes[place].index for id, place in last_seen.items()}
    if context.request.redact:  # Any track may get a cover.
        last_frames = {id: own.index for own in keyframes for id in selection.detections(own)} | last_frames
    return dict(gaps), last_frames


def step_back(context: Context, state: Backward, gap: Gap, ahead: Callable[[int], Scene]) -> Backward:
    """One keyframe of a gap, starting at the appearance after it. `ahead` counts keyframes from the gap's first."""
    offset, motion = gap.length - state.steps_done, None
    scene = ahead(offset)
    if offset >= settings.SHARED_VIEWS:
        scene = Scene.of(context, scene.segment, scene.keyframe, scene.selection)
    if state.steps_done and (camera := (later := ahead(offset + 1)).keyframe.camera) is not None:
        motion = Motion(cv2.invertAffineTransform(camera), partial(Flow.through, later.segment.pictures[::-1]))
    # It is followed as if nothing else were chosen, so that a sentence gets the same answer beside others.
    targets = {id: scene.selection.targets[id] for id in gap.ids}
    scene = changed(scene, selection=replace(scene.selection, targets=targets))
    objects, seeds = propagate(context, state.objects, scene, motion, targets), state.seeds

    if objects.masks and state.steps_done:
        found = Seeds(objects.masks, {id: own.score for id, own in objects.visible.items()})
        seeds = seeds | {scene.keyframe.index: seeds.get(scene.keyframe.index, Seeds()) | found}
    if objects.masks and offset:
        return Backward(state.gaps_done, state.steps_done + 1, objects, seeds)
    return Backward(state.gaps_done + 1, seeds=seeds)


def is_cut_short(gaps: Sequence[Gap], scene: Scene, before: Objects) -> bool:
    """Whether something was still in view where the way back had to stop, in mid-shot."""
    ids = {id for gap in gaps for id in gap.ids if id in scene.seeds.masks}
    return scene.keyframe.camera is not None and not ids <= before.followed.keys()


def not_followed(scene: Scene) -> Notice:
    time = f"{scene.keyframe.time:.1f} s"
    return Notice("not_followed", f"An object could not be followed back from {time}. Point at it before then too.")


def _first_unreached(keyframes: Sequence[Keyframe], last_seen: int | None, place: int) -> int:
    """The way forward itself propagates an object to the first keyframe that misses it, unless a cut comes between."""
    if last_seen is None:
        return 0
    return min(last_seen + (1 if keyframes[last_seen + 1].camera is None else 2), place)
