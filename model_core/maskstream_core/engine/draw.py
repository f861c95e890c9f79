"""The render stage on a keyframe: a fresh mask for every object that is to be returned."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import outline
from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.fill import Masks
from maskstream_core.engine.state import Keyframe, Role, Shown, Sighting
from maskstream_core.geometry import overlaps
from maskstream_core.interfaces import Cue
from maskstream_core.patches import Patch

CARRY_SECONDS = 0.4
"""How long an object that nobody asked for by name is carried without the detector."""


def draw(
    canvas: Canvas, keyframe: Keyframe, roles: Mapping[int, Role], before: Sequence[Shown], guesses: Masks
) -> list[Shown]:
    """`roles` is by serial. `guesses` holds the masks of `before` as flow has brought them here."""
    roles = {shown.serial: replace(shown.role, expressions={}) for shown in before if shown.prompts} | dict(roles)
    by_id = {role.id: role for role in roles.values()}
    objects = {s.role.id: replace(s, role=by_id.get(s.role.id, s.role), patch=None) for s in before}
    sighted = {roles[s.serial].id: s for s in keyframe.sightings if s.serial in roles}
    missed = []
    for shown in (objects[number] for number in guesses if number in by_id and number not in sighted):
        if stand_in := _stand_in(shown, guesses[shown.role.id], keyframe.detections, roles):
            sighted[shown.role.id] = replace(stand_in, serial=shown.serial)
        elif _asked_for(shown) or keyframe.time - shown.vouched <= CARRY_SECONDS:
            missed.append(shown)

    chosen = {number for number, role in by_id.items() if role.expressions}
    for number, patch in _outline(canvas, sighted, guesses, chosen).items():
        sighting, prompts = sighted[number], objects[number].prompts if number in objects else ()
        company = frozenset(s.serial for s in keyframe.detections if s.id and not np.array_equal(s.box, sighting.box))
        colours = outline.colours(canvas.image, patch)
        objects[number] = Shown(
            by_id[number], sighting.serial, sighting.score, patch, colours, keyframe.time, company, prompts
        )

    cues = [outline.carrying(guesses[shown.role.id]) for shown in missed]
    for shown, outlines in zip(missed, canvas.outlines(cues, [_asked_for(shown) for shown in missed]), strict=True):
        carried = outline.carried(outlines, guesses[shown.role.id], canvas.image, shown.colours)
        # Flow drags a mask along with whatever has just covered its object.
        if carried and not _lying_on(carried, [s for s in keyframe.detections if s.serial in shown.company], 0.6):
            objects[shown.role.id] = replace(shown, patch=carried)
    return _without_doubles(list(objects.values()), keyframe.time)


def _asked_for(shown: Shown) -> bool:
    return bool(shown.prompts or shown.role.expressions)


def _stand_in(shown: Shown, guess: Patch, sightings: Sequence[Sighting], roles: Mapping[int, Role]) -> Sighting | None:
    """Another track that lies just where a missed object should be: the same thing, which the tracker has split."""
    others = [s for s in sightings if s.serial not in shown.company and (shown.prompts or s.serial not in roles)]
    return _lying_on(guess, others, 0.75 if shown.prompts else 0.5)


def _lying_on(patch: Patch, sightings: Sequence[Sighting], least: float) -> Sighting | None:
    overlap = overlaps(np.array([sighting.box for sighting in sightings]).reshape(-1, 4), patch.bounds[None])[:, 0]
    return sightings[int(overlap.argmax())] if sightings and overlap.max() > least else None


def _outline(canvas: Canvas, sighted: Mapping[int, Sighting], guesses: Masks, refined: set[int]) -> dict[int, Patch]:
    """Masks by id. Those `refined` are drawn a second time from the first answer, which clears away speckle."""

    def ask(priors: Mapping[int, Patch | None]) -> dict[int, Patch]:
        cues = [Cue(sighted[number].box, prior=prior) for number, prior in priors.items()]
        answers = zip(priors, canvas.outlines(cues, [False] * len(cues)), strict=True)
        return {
            n: patch for n, answer in answers if (patch := outline.detected(answer, sighted[n].box, guesses.get(n)))
        }

    known = {number: sighting.patch for number, sighting in sighted.items() if sighting.patch}
    drawn = ask({number: None for number in sighted if number not in known})
    return known | drawn | ask({number: patch for number, patch in drawn.items() if number in refined})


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
