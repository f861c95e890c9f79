"""The select stage on a live stream: sentences judged from the recent past."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import search
from maskstream_core.engine.ahead import ahead
from maskstream_core.engine.evidence import cast, confirmed, portrait, standing, tabulate
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.render import everything
from maskstream_core.engine.slow import complete
from maskstream_core.engine.state import Judgement, Keyframe, Look, Recent, Role, Sighting, State
from maskstream_core.interfaces import SELECTED, Models, Tracks
from maskstream_core.labels import UNKNOWN
from maskstream_core.types import Frame, Request

_WINDOW_SECONDS = 8.0
_WINDOW_KEYFRAMES = 40
_LOOKS_KEPT = 128
_LONGEST_WAIT = 30.0
_KEEP = 0.35
"""A chosen track stays chosen down to this confidence, so that a close call does not flicker."""


def select(
    models: Models, state: State, frame: Frame, keyframe: Keyframe, request: Request
) -> tuple[State, Keyframe, dict[int, Role]]:
    """Returns the tracks to show by serial, and the keyframe with whatever a search has added."""
    recent = _remember(state.recent, keyframe)
    if not request.expressions:
        return replace(state, recent=replace(recent, judgements={})), keyframe, everything(state.roster)
    roles = confirmed(recent.keyframes)
    looks = _look(models, recent, tabulate(recent.keyframes, roles, {}, 1), frame, request)
    tracks = tabulate(
        recent.keyframes, roles, {key: look.total for key, look in looks.items()}, models.appearance.width
    )
    showing = {shown.serial: shown.role for shown in state.shown if shown.patch}
    carried = {role.id for role in showing.values()}
    judgements = {
        number: _judge(models, recent.judgements.get(number, Judgement()), tracks, sentence, carried)
        for number, sentence in request.expressions.items()
    }
    state = replace(state, recent=Recent(recent.keyframes, looks, judgements))
    state, finds = _search(models, state, frame, keyframe, tracks, request)
    available = showing | everything(state.roster) | {find.serial: Role(find.id, find.label) for find in finds}
    chosen = cast(available, {number: judgement.chosen for number, judgement in state.recent.judgements.items()})
    return state, keyframe.adding(finds), chosen


def _remember(recent: Recent, keyframe: Keyframe) -> Recent:
    """Kept up without sentences too, so that one given in mid-stream has a past to judge."""
    light = replace(
        keyframe, sightings=tuple(replace(s, patch=None) for s in keyframe.sightings), doubts=keyframe.doubts[:0]
    )
    window = [k for k in (*recent.keyframes, light) if keyframe.time - k.time <= _WINDOW_SECONDS][-_WINDOW_KEYFRAMES:]
    present = {sighting.id for k in window for sighting in k.sightings}
    looks = [(number, look) for number, look in recent.looks.items() if number in present][-_LOOKS_KEPT:]
    return Recent(tuple(window), dict(looks), recent.judgements)


def _judge(models: Models, before: Judgement, tracks: Tracks, sentence: str, carried: set[int]) -> Judgement:
    """`carried` holds the ids that had a mask on the last keyframe."""
    # The selector speaks only of what is in view, and one miss by the detector must not hand the choice to another.
    scores, boxes = tracks.scores.copy(), tracks.boxes.copy()
    for column in np.flatnonzero(np.isin(tracks.ids, list(carried & before.chosen.keys()))):
        row = np.flatnonzero(scores[:, column])[-1]
        scores[-1, column], boxes[-1, column] = scores[row, column], boxes[row, column]
    tracks = dataclasses.replace(tracks, scores=scores, boxes=boxes)
    memory, confidences = models.selector.follow(before.memory, tracks, sentence)
    pairs = zip(tracks.ids.tolist(), confidences.tolist(), strict=True)
    chosen = {key: value for key, value in pairs if value > (_KEEP if key in before.chosen else SELECTED)}
    # With nothing better, a hidden choice stands, and so does what a search found for as long as it is in view.
    held = carried.union(tracks.ids.tolist()) - set(tracks.ids[scores[-1] > 0].tolist())
    return replace(before, memory=memory, chosen=chosen or {n: v for n, v in before.chosen.items() if n in held})


def _search(
    models: Models, state: State, frame: Frame, keyframe: Keyframe, tracks: Tracks, request: Request
) -> tuple[State, list[Sighting]]:
    """Look further for the sentences that select nothing, ever more rarely."""
    judgements, roster = dict(state.recent.judgements), state.roster
    due = [n for n, judgement in judgements.items() if not judgement.chosen and frame.time >= judgement.next_search]
    if not due or request.labels:
        return state, []
    found = complete(search.candidates(models, frame.image, keyframe, PROFILES[request.profile]))
    sightings: dict[int, Sighting] = {}
    for number in due:
        wait, chosen = judgements[number].search_wait, {}
        if picked := search.pick(models, tracks, -1, found, request.expressions[number]):
            if picked[0] not in sightings:
                patch = found[picked[0]].patch
                sightings[picked[0]] = Sighting.added(
                    roster.next_serial, Role(roster.next_id, UNKNOWN), search.SCORE, patch
                )
                roster = roster.reserving(1)
            wait, chosen = Judgement().search_wait / 2, {sightings[picked[0]].id: picked[1]}
        times = {"next_search": frame.time + wait, "search_wait": min(2 * wait, _LONGEST_WAIT)}
        judgements[number] = replace(judgements[number], chosen=chosen, **times)
    return replace(state, roster=roster, recent=replace(state.recent, judgements=judgements)), list(sightings.values())


def _look(models: Models, recent: Recent, tracks: Tracks, frame: Frame, request: Request) -> dict[int, Look]:
    """Look at newcomers, and again at prominent tracks after ever longer waits. Old looks fade."""
    looks, worth = dict(recent.looks), standing(tracks)[-1]
    portraits = PROFILES[request.profile].portraits
    due = []
    for column in np.argsort(-worth, kind="stable")[: np.count_nonzero(worth)]:
        look = looks.get(int(tracks.ids[column]))
        prominent = worth[column] > 0.4 * worth.max()
        if look is None or (prominent and frame.time - look.time >= 2.0 ** min(look.count, 5) / portraits):
            due.append(column)
    due = sorted(due, key=lambda column: int(tracks.ids[column]) in looks)[: portraits + (1 if looks else 3)]
    crops = (portrait(frame.image, box) for box in tracks.boxes[-1, due])
    views = ahead(lambda crop: models.appearance.looks([crop])[0], crops, models.parallelism)
    for number, (_, seen) in zip(tracks.ids[due].tolist(), views, strict=True):
        old = looks.pop(number, Look(np.zeros_like(seen), 0, 0.0))
        looks[number] = Look((0.8 * old.total + seen).astype(np.float16), old.count + 1, frame.time)
    return looks
