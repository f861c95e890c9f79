"""A live stream's frame, through all three stages."""

from msgspec.structs import replace

from maskstream_core.engine import prompts, render, select_live
from maskstream_core.engine.motion import Drift, Watch, flowed, watch
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.state import State, masks_of
from maskstream_core.engine.track import look, track
from maskstream_core.interfaces import Models
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import Frame, Output, Request


def step(models: Models, tracker: Tracker, state: State, frame: Frame, request: Request) -> tuple[State, Output]:
    seen = watch(state.watch, frame)
    drift = seen.drift or Drift.at(seen.picture)
    reworded = request.expressions.keys() != state.recent.judgements.keys()
    due = seen.due(frame.time, PROFILES[request.profile].live_interval)
    if not (due or reworded or prompts.due(state.placed, request, frame.index)):
        masks = flowed(masks_of(state.shown), drift)
        state, result = render.emit(replace(state, watch=seen), frame, state.shown, masks, request)
        return state, Output([result])

    roster, keyframe = track(tracker, state.roster, frame, look(models.segmenter, frame, request), seen.drift, request)
    state = replace(state, roster=roster, watch=Watch.at(seen.picture, frame))
    state, keyframe, roles = select_live.select(models, state, frame, keyframe, request)
    canvas = render.canvas_for(models.outliner, frame, keyframe, request)
    state = render.redraw(state, canvas, frame, keyframe, lambda: drift, roles, request)
    state, result = render.emit(state, frame, state.shown, masks_of(state.shown), request)
    state, ended = render.retire(state, render.while_tracked(state))
    return state, Output([result], ended)
