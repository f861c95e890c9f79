"""Keeping up the outliner's memory of each object."""

from collections.abc import Container, Mapping

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.outline import Drawn
from maskstream_core.engine.state import Shown, Trail, masks_of
from maskstream_core.interfaces import Cue, Memory

_REFRESH_SECONDS = 1.0
"""How old a memory may get while the detector's boxes draw its object."""
_FADE_SECONDS = 2.0


def remembered(
    canvas: Canvas, objects: Mapping[int, Shown], drawn: Mapping[int, Drawn], time: float, skipped: Container[int] = ()
) -> list[Shown]:
    """`objects`, by id, with their trails brought up to this keyframe. `drawn` lacks the masks that came ready-made."""
    masks = {number: patch for number, patch in masks_of(objects.values()).items() if number not in skipped}
    due = [n for n in masks if (n in drawn and drawn[n].recalled) or _stale(objects[n].trail, time)]
    ready_made = {number: Cue(masks[number].bounds) for number in due if number not in drawn}
    outlines = canvas.outlines(ready_made, [number for number in ready_made if objects[number].asked_for])
    outlines |= {number: reading.outlines for number, reading in drawn.items()}
    memories = dict(zip(due, canvas.outliner.remember([(outlines[n], masks[n]) for n in due]), strict=True))

    result = dict(objects)
    for number, patch in masks.items():
        trail = objects[number].trail
        if number in memories:
            worth = (drawn[number].quality ** 2 if number in drawn else 0.5) * patch.area**0.25
            trail = _adding(objects[number], memories[number], worth, time)
        assert trail is not None
        result[number] = replace(objects[number], trail=replace(trail, box=patch.bounds, seen=time))
    return list(result.values())


def _stale(trail: Trail | None, time: float) -> bool:
    return trail is None or abs(time - trail.refreshed) >= _REFRESH_SECONDS


def _adding(shown: Shown, memory: Memory, worth: float, time: float) -> Trail:
    """The anchor is a prompt's mask, or else the best recent one that the detector vouched for."""
    if trail := shown.trail:
        faded = trail.worth * float(np.exp(-abs(time - trail.refreshed) / _FADE_SECONDS))
        if shown.prompts or shown.vouched != time or worth < faded:
            return replace(trail, latest=memory, worth=faded, refreshed=time)
    return Trail(memory, None, worth, time)
