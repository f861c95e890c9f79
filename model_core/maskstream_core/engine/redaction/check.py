"""The check: a keyframe is blurred as the export will blur it, and the region model looks at the result.

It needs no owner, so it finds the face in a mirror or on a badge, and the head of someone whom the detector missed.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from maskstream_core.blurring import hide_box
from maskstream_core.engine.grounding.sheets import locate
from maskstream_core.engine.redaction import settings
from maskstream_core.engine.redaction.parts import distinct_spots, spot
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.pictures import brightened
from maskstream_core.engine.tracking.keyframe import Spot, boxes_of
from maskstream_core.geometry import areas, cut, shares_in, snapped, within


def leftovers(
    context: Context, image: np.ndarray, views: Iterable[np.ndarray], spots: Sequence[Spot], sought: Mapping[str, str]
) -> dict[str, list[Spot]]:
    """By label, what `spots` leave in view. `sought` has, for each label, the part that gives it away."""
    blurred, found = image.copy(), {label: list[Spot]() for label in sought}
    for box in snapped(boxes_of(spots), image.shape):
        hide_box(blurred, box)
    for view in views if sought else ():
        pixels, view = cut(blurred, view)
        boxes, logits = locate(context, brightened(pixels), list(sought.values()))
        is_a_thing, boxes = areas(boxes) < settings.LARGEST_LEFTOVER, within(view, boxes)
        for (label, part), own in zip(sought.items(), logits.T, strict=True):
            is_left = _are_left(boxes, boxes_of(each for each in spots if each.label == label))
            rows = np.flatnonzero(
                is_a_thing & is_left & (own > (settings.FOUND if areas(view) == 1 else settings.FOUND_IN_A_CROWD))
            )
            found[label] += [replace(spot(part, boxes[row], own[row]), label=label) for row in rows]
    return {label: distinct_spots(own) for label, own in found.items()}


def _are_left(boxes: np.ndarray, covers: np.ndarray) -> np.ndarray:
    shares = shares_in(boxes, covers)
    is_blob = (shares > settings.BLOB_SHARE) & (shares_in(covers, boxes).T > settings.HIDDEN_SHARE)
    return ((shares > settings.HIDDEN_SHARE) | is_blob).sum(1) == 0
