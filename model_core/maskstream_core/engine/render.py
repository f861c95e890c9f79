"""The render stage: which objects are shown, and their records."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from maskstream_core.engine import carry, prompts
from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.draw import draw
from maskstream_core.engine.instances import instances
from maskstream_core.engine.motion import Drift
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.state import Keyframe, Role, Shown, State
from maskstream_core.interfaces import Outliner
from maskstream_core.minqvis.tracker import Roster
from maskstream_core.patches import Patch
from maskstream_core.types import Frame, FrameResult, Notice, Request, TrackEnd


def canvas_for(outliner: Outliner, frame: Frame, keyframe: Keyframe, request: Request) -> Canvas:
    profile = PROFILES[request.profile]
    closer_looks = profile.closer_looks if request.expressions else profile.closer_looks_unselected
    return Canvas(outliner, frame.image, profile, keyframe.detections, closer_looks)


def redraw(
    state: State,
    canvas: Canvas,
    frame: Frame,
    keyframe: Keyframe,
    drift: Callable[[], Drift],
    roles: Mapping[int, Role],
    request: Request,
) -> State:
    """Bring `state.shown` to this keyframe. `roles` is by serial."""
    state = replace(state, shown=tuple(draw(canvas, keyframe, roles, state.shown, drift)))
    return prompts.place(state, canvas, keyframe, frame, request)


def emit(
    state: State, frame: Frame, objects: Sequence[Shown], patches: Mapping[int, Patch], request: Request
) -> tuple[State, FrameResult]:
    """One frame's result. Of two `objects` with one id, the later speaks for it."""
    by_id = {shown.role.id: shown for shown in objects}
    numbers = [number for number in patches if by_id[number].prompts or by_id[number].score >= request.min_score]
    if len(numbers) > request.max_objects:
        numbers = sorted(numbers, key=lambda n: (not by_id[n].prompts, -by_id[n].score))[: request.max_objects]
        message = f"Some frames held more than {request.max_objects} objects. The least certain were left out."
        state = state.noting(Notice("object_limit", message))
    found = instances(by_id, {number: patches[number] for number in numbers}, frame.size)
    spans = state.spans | {item.id: (state.spans.get(item.id, (frame.index,))[0], frame.index) for item in found}
    matched = state.matched.union(*(item.expressions for item in found))
    state = replace(state, spans=spans, matched=matched, cursor=frame.index, done=state.done + 1)
    return state, FrameResult(frame.index, frame.time, frame.size, found)


def retire(state: State, stays: Callable[[Shown], bool]) -> tuple[State, list[TrackEnd]]:
    """Forget the objects that will not be returned again."""
    kept = tuple(shown for shown in state.shown if stays(shown))
    spans = {shown.role.id: state.spans[shown.role.id] for shown in kept if shown.role.id in state.spans}
    gone = [shown.role for shown in state.shown if shown.role.id in state.spans.keys() - spans.keys()]
    ended = [TrackEnd(role.id, role.label, *state.spans[role.id]) for role in gone]
    return replace(state, shown=kept, spans=spans), ended


def everything(roster: Roster) -> dict[int, Role]:
    """The roles when there is no sentence."""
    return {track.serial: Role(track.id, track.label) for track in roster.tracks if track.id}


def while_tracked(state: State) -> Callable[[Shown], bool]:
    serials = {track.serial for track in state.roster.tracks}
    return lambda shown: shown.patch is not None or shown.serial in serials or carry.wanted(shown, state.roster.time)


def until(last: Mapping[int, int], keyframe: Keyframe) -> Callable[[Shown], bool]:
    """`last` gives each id's last frame in a file."""
    return lambda shown: (
        bool(shown.patch or shown.prompts)
        or last.get(shown.role.id, -1) > keyframe.index
        or carry.wanted(shown, keyframe.time)
    )
