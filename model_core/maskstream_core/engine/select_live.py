"""The select stage on a live stream: sentences judged from the recent past."""

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.evidence import confirmed, portrait, standing, tabulate
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.state import Judgement, Keyframe, Look, Recent, Role
from maskstream_core.interfaces import Models, Tracks
from maskstream_core.types import Frame, Request

_WINDOW_SECONDS = 8.0
_WINDOW_KEYFRAMES = 40
_LOOKS_KEPT = 128
_KEEP = 0.35
"""A chosen track stays chosen down to this confidence, so that a close call does not flicker."""


def remember(recent: Recent, keyframe: Keyframe) -> Recent:
    """Kept up without sentences too, so that one given in mid-stream has a past to judge."""
    light = replace(
        keyframe, sightings=tuple(replace(s, patch=None) for s in keyframe.sightings), doubts=keyframe.doubts[:0]
    )
    window = [k for k in (*recent.keyframes, light) if keyframe.time - k.time <= _WINDOW_SECONDS][-_WINDOW_KEYFRAMES:]
    present = {sighting.id for k in window for sighting in k.sightings}
    looks = [(number, look) for number, look in recent.looks.items() if number in present][-_LOOKS_KEPT:]
    return Recent(tuple(window), dict(looks), recent.judgements)


def select(models: Models, recent: Recent, frame: Frame, request: Request) -> tuple[Recent, dict[int, Role]]:
    """Returns the chosen tracks by serial."""
    roles = confirmed(recent.keyframes)
    looks = _look(models, recent, tabulate(recent.keyframes, roles, {}, 1), frame, request)
    totals = {number: look.total for number, look in looks.items()}
    tracks = tabulate(recent.keyframes, roles, totals, models.appearance.width)
    judgements = {}
    choices: dict[int, dict[int, float]] = {}
    for number, sentence in request.expressions.items():
        before = recent.judgements.get(number, Judgement())
        memory, confidences = models.selector.follow(before.memory, tracks, sentence) if roles else ({}, np.zeros(0))
        pairs = zip(tracks.ids.tolist(), confidences.tolist(), strict=True)
        chosen = {key: value for key, value in pairs if value > (_KEEP if key in before.chosen else 0.5)}
        judgements[number] = Judgement(memory, frozenset(chosen))
        for key, confidence in chosen.items():
            choices.setdefault(key, {})[number] = round(confidence, 4)
    cast = {serial: replace(role, expressions=choices[role.id]) for serial, role in roles.items() if role.id in choices}
    return Recent(recent.keyframes, looks, judgements), cast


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
    for column in due:
        number = int(tracks.ids[column])
        seen = models.appearance.looks([portrait(frame.image, tracks.boxes[-1, column])])[0]
        old = looks.pop(number, Look(np.zeros_like(seen), 0, 0.0))
        looks[number] = Look((0.8 * old.total + seen).astype(np.float16), old.count + 1, frame.time)
    return looks
