"""Turning a caller's points and boxes into objects."""

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import outline
from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.state import Keyframe, Role, Shown, State
from maskstream_core.engine.trails import remembered
from maskstream_core.geometry import overlaps
from maskstream_core.interfaces import Cue
from maskstream_core.labels import UNKNOWN
from maskstream_core.types import Frame, Notice, Prompt, Request


def due(placed: frozenset[int], request: Request, index: int) -> list[int]:
    return [n for n, prompt in enumerate(request.prompts) if prompt.frame <= index and n not in placed]


def place(state: State, canvas: Canvas, keyframe: Keyframe, frame: Frame, request: Request) -> State:
    """Add each due prompt's object to those shown. One that is already tracked keeps its id."""
    for number in due(state.placed, request, frame.index):
        state = replace(state, placed=state.placed | {number})
        if drawn := _mask(canvas, request.prompts[number], frame.size):
            state = _show(state, canvas, number, drawn, keyframe)
        else:
            state = state.noting(Notice("prompt_missed", f"Prompt {number} points at nothing that can be outlined."))
    return state


def _mask(canvas: Canvas, prompt: Prompt, size: tuple[int, int]) -> outline.Drawn | None:
    height, width = size
    box = None if prompt.box is None else np.clip(np.array(prompt.box) / [width, height, width, height], 0, 1)
    cue = Cue(box, tuple((min(x / width, 1), min(y / height, 1), inside) for x, y, inside in prompt.points))
    return outline.pointed(canvas.outlines({0: cue}, closely=[0])[0], cue)


def _show(state: State, canvas: Canvas, number: int, drawn: outline.Drawn, keyframe: Keyframe) -> State:
    roster, prompts, patch = state.roster, (number,), drawn.patch
    same = next((s for s in state.shown if s.patch and s.patch.likeness(patch) > 0.7), None)
    sighted = [s for s in keyframe.sightings if s.id and overlaps(s.box[None], patch.bounds[None])[0, 0] > 0.75]
    if same:
        role, serial = same.role, same.serial
    elif sighted:
        role, serial = Role(sighted[0].id, sighted[0].label), sighted[0].serial
    else:
        role, serial = Role(roster.next_id, UNKNOWN), roster.next_serial
        roster = roster.reserving(1)
    earlier = tuple(n for shown in state.shown if shown.role.id == role.id for n in shown.prompts)
    shown = Shown(role, serial, 1.0, patch, keyframe.time, frozenset(), earlier + prompts)
    (shown,) = remembered(canvas, {role.id: shown}, {role.id: drawn}, keyframe.time)
    return replace(state, roster=roster, shown=(*(s for s in state.shown if s.role.id != role.id), shown))
