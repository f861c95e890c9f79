"""All that is to be hidden on one keyframe: what a search finds, and then what is left once that is blurred."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec.structs import replace

from maskstream_core.blurring import hide_box
from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.redaction import settings
from maskstream_core.engine.redaction.parts import NAMES, parts_of, spot
from maskstream_core.engine.redaction.pointed import pointed_at
from maskstream_core.engine.redaction.wholes import Wholes, brightened
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Spot, boxes_of
from maskstream_core.engine.tracking.track import Tracked
from maskstream_core.geometry import areas, distinct, grown, shares_in, snapped
from maskstream_core.language.private import HEAD, OWNERS


def swept(context: Context, tracked: Tracked) -> Tracked:
    """With the keyframe's spots. It needs nothing from other keyframes, so several can be swept at once."""
    segment, _, keyframe = tracked
    if keyframe is None:
        return tracked
    subjects = [own for subjects in context.subjects.values() for own in subjects]
    parts = sorted({own.part for own in subjects if own.part})
    classes = {label for own in subjects if not own.part for label in own.classes}
    spots = list[Spot]()
    if parts or classes:
        image = segment.frame.in_full()
        wholes = Wholes(context, keyframe, image, in_tiles=_are_tiles_due(segment))
        spots = [_covering(own) for own in wholes.of(classes)]
        for part in parts:
            spots += parts_of(context, image, part, wholes.of(OWNERS[part]))
        spots += _leftovers(context, segment.frame.image, spots, parts, classes)
    return tracked._replace(keyframe=replace(keyframe, spots=tuple(spots), pointed=pointed_at(context, tracked)))


def _are_tiles_due(segment: Segment) -> bool:
    schedule = segment.end.schedule
    if schedule is None or schedule.flow is None:
        return True
    return segment.frame.time // settings.TILE_SECONDS != schedule.keyframe_time // settings.TILE_SECONDS


def _covering(whole: Spot) -> Spot:
    """The detector is overconfident, so only a track or a score near 1 is good evidence."""
    score = whole.score if whole.is_tracked else np.interp(whole.score, (0, settings.SURE, 1), (0, 0.5, 0.7))
    return replace(whole, score=float(score), box=grown(whole.box, settings.WHOLE_MARGIN).clip(0, 1))


def _leftovers(
    context: Context, image: np.ndarray, spots: Sequence[Spot], parts: Sequence[str], classes: Collection[str]
) -> list[Spot]:
    """The check: the keyframe is blurred as the export will blur it, and the region model looks at the result.

    It needs no owner, so it finds the face in a mirror or on a badge, and the head of someone whom the detector missed.
    """
    sought = {part: part for part in parts} | ({"person": HEAD} if "person" in classes else {})
    if not sought:
        return []
    blurred, result = brightened(image).copy(), []
    for box in snapped(boxes_of(spots), image.shape):
        hide_box(blurred, box)
    boxes, logits = context.models.grounder.locate(blurred, [NAMES[part] for part in sought.values()])
    context.on_progress()
    for (label, part), own in zip(sought.items(), logits.T, strict=True):
        covers = boxes_of(each for each in spots if each.label == label)
        is_left = shares_in(boxes, covers).max(1, initial=0) < settings.HIDDEN_SHARE
        rows = np.flatnonzero(is_left & (own > settings.FOUND) & (areas(boxes) < settings.LARGEST_LEFTOVER))
        rows = rows[np.argsort(-own[rows], kind="stable")]
        rows = rows[distinct(boxes[rows], settings.SAME_PART_IOU)]
        result += [replace(spot(part, boxes[row], own[row]), label=label) for row in rows]
    return result
