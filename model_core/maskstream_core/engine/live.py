"""A live stream's frame, through all three stages."""

from msgspec.structs import replace

from maskstream_core.engine import prompts, render, select_live
from maskstream_core.engine.fill import flowed
from maskstream_core.engine.motion import Watch, watch
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.state import State
from maskstream_core.engine.track import track
from maskstream_core.interfaces import Models
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import Frame, Output, Request


def step(models: Models, tracker: Tracker, state: State, frame: Frame, request: Request) -> tuple[State, Output]:
    seen = watch(state.watch, frame)
    masks = flowed(render.masks_of(state.shown), seen.drift) if seen.drift else {}
    reworded = request.expressions.keys() != state.recent.judgements.keys()
    due = seen.due(frame.time, PROFILES[request.profile].live_interval)
    if not (due or reworded or prompts.due(state, request, frame.index)):
        state, result = render.emit(replace(state, watch=seen), frame, state.shown, masks, request)
        return state, Output([result])

    roster, keyframe = track(models.segmenter, tracker, state.roster, frame, seen.drift, request)
    state = replace(state, roster=roster, watch=Watch.at(seen.picture, frame))
    state, keyframe, roles = select_live.select(models, state, frame, keyframe, request)
    state = render.redraw(models.outliner, state, frame, keyframe, masks, roles, request)
    state, result = render.emit(state, frame, state.shown, render.masks_of(state.shown), request)
    state, ended = render.retire(state, render.while_tracked(state))
    return state, Output([result], ended)
