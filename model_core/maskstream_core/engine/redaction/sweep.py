"""All that is to be hidden on one keyframe: what a search finds, and then what is left once that is blurred."""

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.redaction import settings
from maskstream_core.engine.redaction.check import leftovers
from maskstream_core.engine.redaction.parts import Parts
from maskstream_core.engine.redaction.pointed import pointed_at
from maskstream_core.engine.redaction.tiles import crowded, is_large, tiles
from maskstream_core.engine.redaction.wholes import Wholes, as_spot
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Keyframe, Spot, boxes_of
from maskstream_core.engine.tracking.track import Tracked
from maskstream_core.geometry import WHOLE, grown
from maskstream_core.interfaces import SELECTED
from maskstream_core.language.private import HEAD, OWNERS


def swept(context: Context, tracked: Tracked) -> Tracked:
    """With the keyframe's spots. It needs nothing from other keyframes, so several can be swept at once."""
    segment, keyframe = tracked.segment, tracked.keyframe
    if keyframe is None:
        return tracked
    subjects = [own for subjects in context.subjects.values() for own in subjects]
    parts = sorted({own.part for own in subjects if own.part})
    classes = {label for own in subjects if not own.part for label in own.classes}
    spots = _spots(context, segment, keyframe, parts, classes) if parts or classes else []
    if context.request.prompts:  # Any track may turn out to be pointed at.
        spots += [_covering(as_spot(own)) for own in keyframe.detections if own.label not in classes]
    return tracked._replace(keyframe=replace(keyframe, spots=tuple(spots), pointed=pointed_at(context, tracked)))


def _spots(context: Context, segment: Segment, keyframe: Keyframe, parts: list[str], classes: set[str]) -> list[Spot]:
    image, sought = segment.frame.in_full(), classes.union(*(OWNERS[part] for part in parts))
    wholes, closer = Wholes(context, keyframe, image), np.zeros((0, 4))
    if _are_tiles_due(segment):
        views = tiles(image.shape)
        wholes.look_into(views if is_large(image.shape) else crowded(views, boxes_of(wholes.of(sought))))
        closer = crowded(views, boxes_of(wholes.of(sought)))

    spots = [_covering(own) for own in wholes.of(classes)]
    each = {part: Parts(context, image, part, wholes.of(OWNERS[part])) for part in parts}
    sure = [own for kind in each.values() for own in kind.seen if own.score > SELECTED]
    signs = {part: part for part in parts} | ({"person": HEAD} if "person" in classes else {})
    left = leftovers(context, image, [WHOLE, *closer], spots + sure, signs)
    return spots + left.get("person", []) + [own for part in parts for own in each[part].to_hide(left[part])]


def _are_tiles_due(segment: Segment) -> bool:
    schedule = segment.end.schedule
    if schedule is None or schedule.flow is None:
        return True
    return segment.frame.time // settings.TILE_SECONDS != schedule.keyframe_time // settings.TILE_SECONDS


def _covering(whole: Spot) -> Spot:
    """The detector is overconfident, so only a track or a score near 1 is good evidence."""
    score = whole.score if whole.is_tracked else np.interp(whole.score, (0, settings.SURE, 1), (0, 0.5, 0.7))
    return replace(whole, score=float(score), box=grown(whole.box, settings.WHOLE_MARGIN).clip(0, 1))
