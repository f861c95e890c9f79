"""Two objects that turn out to have one mask."""

from collections.abc import Container, Mapping

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.masks import settings
from maskstream_core.engine.masks.objects import Followed, Objects
from maskstream_core.geometry import overlaps
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.types import ObjectId


def without_duplicates(
    masks: MaskBatch[ObjectId], followed: Mapping[ObjectId, Followed], before: Objects, detected: Container[ObjectId]
) -> tuple[MaskBatch[ObjectId], dict[ObjectId, Followed]]:
    """The lesser is hidden: a prompt outranks a detection, and that a seed or a memory. A part and its whole both stay.

    A search may find again what is being followed. Then the old id stays, and takes on the new one's sentences.
    """

    def rank(id: ObjectId) -> tuple[bool, bool, bool, ObjectId]:
        own = followed[id]
        return not own.prompts, own.target.is_found and id not in before.masks, id not in detected, id

    masks, result = masks.take(sorted(masks.ids, key=rank)), dict(followed)
    # Masks that overlap so much have boxes that overlap at least half as much.
    lesser, greater = np.nonzero(np.tril(overlaps(masks.bounds, masks.bounds) > settings.DUPLICATE_IOU / 2, -1))
    same = masks.at(lesser.tolist()).iou(masks.at(greater.tolist())) > settings.DUPLICATE_IOU
    kept = np.ones(len(masks), bool)
    for row, better in zip(lesser[same], greater[same], strict=True):
        id, other = masks.ids[row], masks.ids[better]
        own, staying = followed[id].target, result[other].target if kept[better] else None
        if staying is None or own.whole == other or staying.whole == id:
            continue
        kept[row] = False
        if own.is_found:
            result[other] = replace(
                result[other], target=replace(staying, expressions=own.expressions | staying.expressions)
            )
    return masks.where(kept), result
