"""Putting covers into the records, as objects whose masks are boxes."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.masks.encoding import boxes_as_mask
from maskstream_core.engine.masks.records import askers
from maskstream_core.engine.redaction import settings
from maskstream_core.engine.redaction.covers import Covered, Covering
from maskstream_core.engine.redaction.trails import Trail
from maskstream_core.engine.selection.settings import WORTH_AN_OUTLINE
from maskstream_core.engine.selection.wishes import Wish
from maskstream_core.engine.tracking.keyframe import boxes_of
from maskstream_core.geometry import areas, grown, shares_in, snapped
from maskstream_core.interfaces import SELECTED
from maskstream_core.types import FrameResult, Instance, ObjectId, Output, TrackEnd


def with_covers(
    output: Output, covered: Covered, earlier: Sequence[Wish], may_return: Container[ObjectId]
) -> tuple[Covering, Output, set[int]]:
    """The mask stage's output with the covers, and the sentences that these convincingly match.

    Between two keyframes, the `earlier` one's wishes hold too. An id ends unless it has a trail or `may_return`.
    """
    state, frames, spans, matched = covered.state, [], dict(covered.state.spans), set[int]()
    for frame, trails in zip(output.frames, covered.frames, strict=True):
        wishes = state.wishes if frame is output.frames[-1] else (*earlier, *state.wishes)
        wanted, numbers = defaultdict(list), defaultdict[ObjectId, set[int]](set)
        for own in trails:
            if taking := [wish for wish in wishes if wish.takes(own.label, own.whole)]:
                asking, is_a_guess = {wish.number for wish in taking}, all(wish.is_a_guess for wish in taking)
                wanted[own.id].append(replace(own, score=settings.GUESS) if is_a_guess else own)
                numbers[own.id] |= asking
                matched |= asking if own.whole or own.score > SELECTED else set()
        objects = {own.id: own for own in frame.objects}
        objects |= {id: _instance(frame, own, numbers[id], objects.get(id)) for id, own in wanted.items()}
        frames.append(changed(frame, objects=[objects[id] for id in sorted(objects)]))
        for id, each in objects.items():
            spans[id] = TrackEnd(id, each.label, spans[id].first if id in spans else frame.index, frame.index)
    going_on = {own.id for own in state.trails}
    ended = [spans.pop(id) for id in sorted(spans) if id not in going_on and id not in may_return]
    return replace(state, spans=spans), Output(frames, ended), matched


def _instance(frame: FrameResult, trails: list[Trail], numbers: set[int], outlined: Instance | None) -> Instance:
    best, boxes = max(trails, key=lambda own: own.score), snapped(boxes_of(trails), frame.size)
    score = round(best.score, 4)
    expressions, prompts = askers(dict.fromkeys(sorted(numbers), score))
    if outlined is None:
        whole = best.whole if best.kind and best.whole else None
        return Instance(best.id, best.label, score, *boxes_as_mask(boxes, frame.size), expressions, prompts, whole)
    reach = grown(np.array([outlined.box]), settings.OUTLINE_SLACK)
    if areas(best.box) < WORTH_AN_OUTLINE or shares_in(boxes, reach).min() < settings.OUTLINED_SHARE:
        box, counts = boxes_as_mask(np.vstack([boxes, outlined.box]), frame.size)
        outlined = changed(outlined, box=box, counts=counts)
    return changed(outlined, expressions=expressions | dict(outlined.expressions))
