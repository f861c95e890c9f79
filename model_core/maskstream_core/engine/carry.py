"""Following an object that the detector does not see, by the outliner's memory of it."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine import outline
from maskstream_core.engine.canvas import Canvas
from maskstream_core.engine.state import Keyframe, Shown
from maskstream_core.geometry import WHOLE, grown, hull, moved, overlaps
from maskstream_core.interfaces import Cue
from maskstream_core.labels import UNKNOWN
from maskstream_core.patches import Patch

CARRY_SECONDS = 0.4
"""How long an object that nobody asked for is carried without the detector."""
SEEK_SECONDS = 0.5
"""How long one that was asked for is sought after it has vanished. The detector may bring it back later."""
SEEK_UNKNOWN_SECONDS = 4.0
"""The same for one that the detector does not know."""


def wanted(shown: Shown, time: float) -> bool:
    """Whether to look for an object that the detector has missed. Time runs either way."""
    if shown.trail is None:
        return False
    if not shown.asked_for:
        return shown.patch is not None and abs(time - shown.vouched) <= CARRY_SECONDS
    patience = SEEK_UNKNOWN_SECONDS if shown.role.label == UNKNOWN else SEEK_SECONDS
    return shown.patch is not None or abs(time - shown.trail.seen) <= patience


def expected(shown: Shown, guess: Patch | None, keyframe: Keyframe) -> np.ndarray:
    """Where to look. `guess` is the last mask, as flow has brought it here.

    Flow loses small, fast things to their background, and a camera that follows one keeps it where it was.
    """
    assert shown.trail is not None and keyframe.camera is not None
    last = shown.trail.box
    went = outline.solid(guess) if guess else moved(last, keyframe.camera)
    if guess and overlaps(last[None], went[None])[0, 0] > 0.3:
        return grown(went, 0.08).clip(0, 1)
    # No detector will bring back a thing outside its classes, so the search for that widens quickly.
    roaming = shown.patch is None and shown.role.label == UNKNOWN
    return grown(hull(np.array([last, went])), 0.1, 0.05 * roaming).clip(0, 1)


def carry(
    canvas: Canvas, objects: Mapping[int, Shown], places: Mapping[int, np.ndarray], guesses: Mapping[int, Patch]
) -> dict[int, outline.Drawn]:
    """By id, those of `objects` that are at their `places`. One that runs off its window gets a second look."""
    found: dict[int, outline.Drawn] = {}
    for _ in range(2):
        cues = {number: Cue(near=place, memories=objects[number].memories) for number, place in places.items()}
        answers = canvas.outlines(cues, [number for number in places if objects[number].asked_for]).items()
        drawn = {n: new for n, outlines in answers if (new := outline.recalled(outlines, guesses.get(n)))}
        found |= drawn
        places = {n: np.clip(grown(d.patch.bounds, 0.25), 0, 1) for n, d in drawn.items() if _cut_off(d)}
    return found


def vanished(shown: Shown, place: np.ndarray) -> Shown:
    """An object that was last seen at the frame's edge has left. Any other is sought again, from `place` on."""
    assert shown.trail is not None
    if shown.patch and (np.abs(shown.trail.box - WHOLE) < 0.01)[::2].any():
        return replace(shown, patch=None, trail=replace(shown.trail, seen=-np.inf))
    return replace(shown, patch=None, trail=replace(shown.trail, box=place))


def _cut_off(drawn: outline.Drawn) -> bool:
    window = drawn.outlines.box
    return bool(((np.abs(drawn.patch.bounds - window) < 1e-3) & (np.abs(window - WHOLE) > 1e-3)).any())
