"""The render stage on a keyframe: a fresh mask for every object that is to be returned."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import outline
from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.state import Keyframe, Role, Shown, Sighting
from maskstream_core.geometry import intersections, overlaps
from maskstream_core.interfaces import Cue
from maskstream_core.patches import Patch

CARRY_SECONDS = 0.6
"""How long an object that nobody asked for by name is carried without the detector."""


def draw(
    canvas: Canvas, keyframe: Keyframe, roles: Mapping[int, Role], before: Sequence[Shown], guesses: Mapping[int, Patch]
) -> list[Shown]:
    """`roles` is by serial. `guesses` holds, by id, the masks of `before` as flow has brought them here."""
    roles = {shown.serial: replace(shown.role, expressions={}) for shown in before if shown.prompts} | dict(roles)
    by_id = {role.id: role for role in roles.values()}
    objects = {s.role.id: replace(s, role=by_id.get(s.role.id, s.role), patch=None) for s in before}
    sighted = {roles[s.serial].id: s for s in keyframe.sightings if s.serial in roles}
    missed = [objects[number] for number in guesses if number in by_id and number not in sighted]
    for shown in missed:
        if stand_in := _stand_in(shown, guesses[shown.role.id], keyframe.detections, roles):
            sighted[shown.role.id] = stand_in

    rivals = _Rivals(canvas, keyframe.detections)
    present = frozenset(sighting.serial for sighting in keyframe.detections if sighting.id)
    for (number, sighting), mask in zip(sighted.items(), _masks(canvas, sighted, guesses), strict=True):
        if patch := mask and rivals.leave(mask, sighting.serial):
            serial = sighting.serial if sighting.serial in roles else objects[number].serial
            prompts = objects[number].prompts if number in objects else ()
            colours = outline.colours(canvas.image, patch)
            objects[number] = Shown(
                by_id[number],
                serial,
                sighting.score,
                patch,
                colours,
                keyframe.time,
                present - {sighting.serial},
                prompts,
            )

    missed = [
        s for s in missed if s.role.id not in sighted and (_asked_for(s) or keyframe.time - s.vouched <= CARRY_SECONDS)
    ]
    cues = [outline.carrying(guesses[shown.role.id]) for shown in missed]
    for shown, outlines in zip(missed, canvas.outlines(cues, [_asked_for(shown) for shown in missed]), strict=True):
        mask = outline.carried(outlines, guesses[shown.role.id], canvas.image, shown.colours)
        patch = mask if not mask or shown.prompts else rivals.leave(mask, shown.serial)
        if mask and patch and patch.area > 0.4 * mask.area:
            objects[shown.role.id] = replace(shown, patch=patch)
    return _without_doubles(list(objects.values()), keyframe.time)


def _asked_for(shown: Shown) -> bool:
    return bool(shown.prompts or shown.role.expressions)


def _stand_in(shown: Shown, guess: Patch, sightings: Sequence[Sighting], roles: Mapping[int, Role]) -> Sighting | None:
    """Another track that lies just where a missed object should be: the same thing, which the tracker has split."""
    others = [s for s in sightings if s.serial not in shown.company and (shown.prompts or s.serial not in roles)]
    overlap = overlaps(np.array([s.box for s in others]).reshape(-1, 4), guess.bounds[None])[:, 0]
    return others[overlap.argmax()] if others and overlap.max() > (0.75 if shown.prompts else 0.6) else None


def _masks(canvas: Canvas, sightings: Mapping[int, Sighting], guesses: Mapping[int, Patch]) -> list[Patch | None]:
    needed = {key: sighting for key, sighting in sightings.items() if sighting.patch is None}
    answers = canvas.outlines([Cue(sighting.box) for sighting in needed.values()], [False] * len(needed))
    drawn = {
        key: outline.detected(answer, s.box, guesses.get(key))
        for (key, s), answer in zip(needed.items(), answers, strict=True)
    }
    return [drawn.get(key, sighting.patch) for key, sighting in sightings.items()]


class _Rivals:
    """The other tracks on a keyframe, selected or not, which take their own pixels out of a mask."""

    def __init__(self, canvas: Canvas, sightings: Sequence[Sighting]) -> None:
        self._canvas, self._sightings = canvas, [s for s in sightings if s.id and s.score > 0.8]
        self._boxes = np.array([sighting.box for sighting in self._sightings]).reshape(-1, 4)
        self._masks: dict[int, Patch | None] = {}

    def leave(self, patch: Patch, serial: int) -> Patch | None:
        touching = intersections(self._boxes, patch.bounds[None])[:, 0] > 0
        near = {
            s.serial: s for s, touches in zip(self._sightings, touching, strict=True) if touches and s.serial != serial
        }
        new = {key: sighting for key, sighting in near.items() if key not in self._masks}
        self._masks.update(zip(new, _masks(self._canvas, new, {}), strict=True))
        return outline.without(patch, [mask for key in near if (mask := self._masks[key])])


def _without_doubles(objects: list[Shown], time: float) -> list[Shown]:
    """Hide the lesser of two objects that have one mask: a prompt outranks a detection, and that a carried mask."""
    kept: list[Patch] = []
    result = []
    for shown in sorted(objects, key=lambda s: (not s.prompts, s.vouched < time, s.role.id)):
        patch = shown.patch
        if patch and any(patch.likeness(other) > 0.6 for other in kept):
            patch = None
        kept += [patch] if patch else []
        result.append(replace(shown, patch=patch))
    return sorted(result, key=lambda shown: shown.role.id)
