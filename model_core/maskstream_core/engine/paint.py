"""The render stage on a file: a keyframe, and the frames that lead up to it."""

from collections.abc import Mapping

import numpy as np

from maskstream_core.engine.fill import Bridge, flowed
from maskstream_core.engine.render import emit, masks_of, redraw
from maskstream_core.engine.runs import Run, drifts
from maskstream_core.engine.state import Keyframe, Role, State
from maskstream_core.geometry import resize
from maskstream_core.interfaces import Outliner
from maskstream_core.types import FrameResult, Request


def paint(
    outliner: Outliner,
    state: State,
    before: np.ndarray,
    run: Run,
    keyframe: Keyframe,
    roles: Mapping[int, Role],
    request: Request,
) -> tuple[State, list[FrameResult]]:
    """`before` is the last keyframe's thumbnail. A cut comes right before a keyframe, and no mask crosses it."""
    earlier, old, joined = state.shown, masks_of(state.shown), keyframe.camera is not None
    before = resize(before, run.picture.shape[:2])
    pictures = [frame.image for frame in run.between]
    forward = drifts(before, [*pictures, run.picture] if joined else pictures) if old else []
    guesses = flowed(old, forward[-1]) if old and joined else {}
    state = redraw(outliner, state, run.key, keyframe, guesses, roles, request)
    # What a caller points at begins on that frame.
    new = masks_of(shown for shown in state.shown if not shown.prompts or shown.role.id in old)

    if joined and (old or new):
        bridge, backward = Bridge.of(old, new, guesses), drifts(run.picture, pictures[::-1])[::-1]
        ways = enumerate(zip(forward or drifts(before, pictures), backward, strict=False), 1)
        filled = (bridge.at(*way, number / (len(pictures) + 1)) for number, way in ways)
    else:
        filled = (flowed(old, forward[number]) if old else {} for number in range(len(pictures)))
    results = []
    for frame, masks in zip(run.between, filled, strict=True):
        state, result = emit(state, frame, (*state.shown, *(shown for shown in earlier if shown.patch)), masks, request)
        results.append(result)
    state, result = emit(state, run.key, state.shown, masks_of(state.shown), request)
    return state, [*results, result]
