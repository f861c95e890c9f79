"""This stage's step: the records of one segment."""

from collections.abc import Container, Mapping

import msgspec
from msgspec.structs import replace

from maskstream_core.engine.keyframes.schedule import due_prompts
from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.masks import limit
from maskstream_core.engine.masks.objects import Objects
from maskstream_core.engine.masks.prompts import place
from maskstream_core.engine.masks.propagate import Motion, propagate
from maskstream_core.engine.masks.records import Report, record
from maskstream_core.engine.masks.scene import Scene
from maskstream_core.engine.masks.warp import warp_between, warp_onward
from maskstream_core.engine.support.context import POINTED, Context
from maskstream_core.types import FrameResult, Notice, ObjectId, Output


class Masking(msgspec.Struct, frozen=True):
    """This stage's state."""

    objects: Objects = Objects()
    report: Report = Report()
    placed: frozenset[int] = frozenset()
    """The prompts that have been dealt with."""

    def noting(self, notice: Notice) -> "Masking":
        return replace(self, report=self.report.noting(notice))


def mask_keyframe(
    context: Context,
    before: Masking,
    scene: Scene,
    prompt_ids: Mapping[int, ObjectId],
    may_return: Container[ObjectId],
) -> tuple[Masking, Output]:
    """The records of a segment that ends on a keyframe. A hidden object is forgotten unless it is in `may_return`."""
    state = _on_keyframe(context, before, scene, prompt_ids)
    report, frames = _between(context, state.report, before.objects, state.objects, scene)
    objects, time = state.objects, scene.keyframe.time
    report, last = record(context.request, report, scene.segment.frame, objects.followed, objects.masks)

    kept = {
        id: own
        for id, own in objects.followed.items()
        if id in objects.masks or id in may_return or objects.is_sought(id, time)
    }
    report, ended = report.ending({id: own for id, own in objects.followed.items() if id not in kept})
    return Masking(Objects(kept, objects.masks), report, state.placed), Output([*frames, last], ended)


def mask_frame(context: Context, state: Masking, segment: Segment) -> tuple[Masking, Output]:
    """The record of a live frame that is no keyframe."""
    masks = warp_onward(state.objects.masks, segment.flow())
    report, frame = record(context.request, state.report, segment.frame, state.objects.followed, masks)
    return replace(state, report=report), Output([frame])


def _on_keyframe(context: Context, state: Masking, scene: Scene, prompt_ids: Mapping[int, ObjectId]) -> Masking:
    request, camera = context.request, scene.keyframe.camera
    targets, is_over = limit.admitted(request, state.objects, scene)
    motion = None if camera is None else Motion(camera, scene.segment.flow)
    failures = {
        n: own for n, own in (state.report.failures | scene.selection.failures).items() if n in request.expressions
    }
    state = replace(state, report=replace(state.report, failures=failures))
    state = replace(state, objects=propagate(context, state.objects, scene, motion, targets))
    for number in due_prompts(request, scene.keyframe.index, state.placed):
        state = replace(state, placed=state.placed | {number})
        if any(POINTED - number in own.target.expressions for own in state.objects.visible.values()):
            continue  # For a blur, selection has chosen its object already.
        if not limit.has_room_for_a_prompt(request, state.objects):
            is_over = True
        elif objects := place(context, state.objects, scene, number, prompt_ids[number]):
            state = replace(state, objects=objects)
        else:
            state = state.noting(Notice("prompt_missed", f"Prompt {number} points at nothing that can be outlined."))
    return state.noting(limit.over_limit(request)) if is_over else state


def _between(
    context: Context, report: Report, old: Objects, new: Objects, scene: Scene
) -> tuple[Report, list[FrameResult]]:
    """A cut comes right before a keyframe, and no mask crosses it. What a caller points at begins on its frame."""
    segment, frames = scene.segment, list[FrameResult]()
    if segment.between:
        arriving = new.masks.without({id for id, own in new.visible.items() if own.prompts and id not in old.masks})
        later = None if scene.keyframe.camera is None else arriving
        warped = warp_between(old.masks, later, segment.pictures, context.profile.flow_pixels)
        for frame, masks in zip(segment.between, warped, strict=True):
            report, result = record(context.request, report, frame, new.followed | old.visible, masks)
            frames.append(result)
            context.on_progress()
    return report, frames
