"""The render stage on a file: a keyframe, and the frames that lead up to it."""

from collections.abc import Mapping
from typing import NamedTuple

from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.fill import fill
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.render import emit, redraw
from maskstream_core.engine.runs import Run, way
from maskstream_core.engine.state import Keyframe, Role, State, masks_of
from maskstream_core.types import FrameResult, Request


class Scene(NamedTuple):
    run: Run
    keyframe: Keyframe
    roles: Mapping[int, Role]
    """The tracks to return, by serial."""


def paint(state: State, canvas: Canvas, scene: Scene, request: Request) -> tuple[State, list[FrameResult]]:
    """A cut comes right before a keyframe, and no mask crosses it."""
    run, keyframe, roles = scene
    earlier, old, cut = state.shown, masks_of(state.shown), keyframe.camera is None
    state = redraw(state, canvas, run.key, keyframe, lambda: way(run.pictures), roles, request)
    # What a caller points at begins on that frame.
    new = {} if cut else masks_of(shown for shown in state.shown if not shown.prompts or shown.role.id in old)

    pixels = PROFILES[request.profile].fill_pixels
    fills = {n: fill(old.get(n), new.get(n), run.pictures, pixels, cut) for n in sorted(old.keys() | new.keys())}
    results = []
    for frame in run.between:
        masks = {number: patch for number, patches in fills.items() if (patch := next(patches))}
        state, result = emit(state, frame, (*state.shown, *(shown for shown in earlier if shown.patch)), masks, request)
        results.append(result)
    state, result = emit(state, run.key, state.shown, masks_of(state.shown), request)
    return state, [*results, result]
