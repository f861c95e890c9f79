"""The render stage on a keyframe: a fresh mask for every object that is to be returned."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import carry
from maskstream_core.engine.boxed import boxed
from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.motion import Drift, flowed
from maskstream_core.engine.state import Keyframe, Role, Shown, Sighting, masks_of
from maskstream_core.engine.trails import remembered
from maskstream_core.geometry import overlaps
from maskstream_core.labels import UNKNOWN
from maskstream_core.patches import Patch


def draw(
    canvas: Canvas, keyframe: Keyframe, roles: Mapping[int, Role], before: Sequence[Shown], drift: Callable[[], Drift]
) -> list[Shown]:
    """`roles` is by serial. `drift` gives the way from the keyframe of `before`, and is called only if needed."""
    roles = {shown.serial: replace(shown.role, expressions={}) for shown in before if shown.prompts} | dict(roles)
    by_id = {role.id: role for role in roles.values()}
    earlier = {s.role.id: replace(s, role=by_id.get(s.role.id, s.role)) for s in before}
    if keyframe.camera is None:
        earlier = {number: replace(shown, patch=None, trail=None) for number, shown in earlier.items()}
    sighted = {roles[s.serial].id: s for s in keyframe.sightings if s.serial in roles}
    missed = {n: s for n, s in earlier.items() if n in by_id and n not in sighted and carry.wanted(s, keyframe.time)}
    guesses = flowed(masks, drift()) if (masks := masks_of(missed.values())) else {}
    for number, guess in guesses.items():
        if stand_in := _stand_in(missed[number], guess, keyframe.detections, roles):
            sighted[number] = replace(stand_in, serial=missed.pop(number).serial)

    objects = {number: replace(shown, patch=None) for number, shown in earlier.items()}
    drawn = boxed(canvas, {n: s for n, s in sighted.items() if not s.patch}, earlier)
    for number, sighting in sighted.items():
        if patch := drawn[number].patch if number in drawn else sighting.patch:
            company = frozenset(s.serial for s in keyframe.detections if s.id and s.box is not sighting.box)
            past = (earlier[number].prompts, earlier[number].trail) if number in earlier else ((), None)
            role = by_id[number]
            objects[number] = Shown(role, sighting.serial, sighting.score, patch, keyframe.time, company, *past)

    places = {number: carry.expected(shown, guesses.get(number), keyframe) for number, shown in missed.items()}
    carried = carry.carry(canvas, missed, places, guesses)
    for number, shown in missed.items():
        others = [sighting for sighting in keyframe.detections if sighting.serial in shown.company]
        # Memory can mistake a look-alike that has just covered its object.
        if number in carried and not _lying_on(carried[number].patch, others, 0.6):
            objects[number], drawn[number] = replace(shown, patch=carried[number].patch), carried[number]
        else:
            objects[number] = carry.vanished(shown, places[number])
    # What was followed back from a detection reaches that detection without being carried.
    retraced = [n for n, sighting in sighted.items() if not sighting.detected and sighting.label != UNKNOWN]
    return remembered(canvas, _without_doubles(objects, keyframe.time), drawn, keyframe.time, skipped=retraced)


def _stand_in(shown: Shown, guess: Patch, sightings: Sequence[Sighting], roles: Mapping[int, Role]) -> Sighting | None:
    """Another track that lies just where a missed object should be: the same thing, which the tracker has split."""
    others = [s for s in sightings if s.serial not in shown.company and s.serial not in roles]
    return None if shown.prompts else _lying_on(guess, others, 0.5)


def _lying_on(patch: Patch, sightings: Sequence[Sighting], least: float) -> Sighting | None:
    overlap = overlaps(np.array([sighting.box for sighting in sightings]).reshape(-1, 4), patch.bounds[None])[:, 0]
    return sightings[int(overlap.argmax())] if sightings and overlap.max() > least else None


def _without_doubles(objects: Mapping[int, Shown], time: float) -> dict[int, Shown]:
    """Hide the lesser of two objects that have one mask: a prompt outranks a detection, and that a carried mask."""
    ranked = sorted(objects.values(), key=lambda s: (not s.prompts, s.vouched != time, s.role.id))
    masks = masks_of(ranked)
    numbers, boxes = list(masks), np.array([patch.box for patch in masks.values()]).reshape(-1, 4)
    hidden = set()
    for lesser, greater in np.argwhere(np.tril(overlaps(boxes, boxes) > 0.3, -1)):
        if numbers[greater] not in hidden and masks[numbers[lesser]].likeness(masks[numbers[greater]]) > 0.6:
            hidden.add(numbers[lesser])
    return {n: replace(objects[n], patch=None) if n in hidden else objects[n] for n in sorted(objects)}
