"""SAM's memory of each object: keeping it up, and finding the object by it where the detector does not."""

from collections.abc import Container, Mapping, Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.masks import settings
from maskstream_core.engine.masks.objects import Followed, ObjectMemory, close_ups
from maskstream_core.engine.prompting.candidates import Predicted, Source, best_for_memories
from maskstream_core.engine.prompting.views import Views
from maskstream_core.engine.support.context import Context
from maskstream_core.geometry import at_edges, grown, hull, moved, paired_overlaps, within
from maskstream_core.interfaces import MaskPrompt, Memory
from maskstream_core.mask_batch import SIDE, MaskBatch
from maskstream_core.types import ObjectId

_TOUCHING = 1e-3


def recall(
    views: Views,
    objects: Mapping[ObjectId, Followed],
    places: Mapping[ObjectId, np.ndarray],
    expected: MaskBatch[ObjectId],
) -> Predicted[ObjectId]:
    """Masks for the objects that are at their `places`. One that runs off its window is made again in a wider one."""

    def seek(places: Mapping[ObjectId, np.ndarray]) -> Predicted[ObjectId]:
        prompts = {id: MaskPrompt(near=place, memories=objects[id].memories) for id, place in places.items()}
        return best_for_memories(views.predict(prompts, close_ups(objects)), expected)

    found = seek(places)
    cut_off = {id: box for id, box in found.masks.boxes.items() if _runs_off(box, found.sources[id].prediction.window)}
    return found | seek({id: grown(box, settings.CUT_OFF_MARGIN).clip(0, 1) for id, box in cut_off.items()})


def places_to_seek(
    objects: Mapping[ObjectId, Followed], expected: MaskBatch[ObjectId], before: Container[ObjectId], camera: np.ndarray
) -> dict[ObjectId, np.ndarray]:
    """`expected` holds the last masks as flow has brought them here, and `before` the objects that had one.

    Flow loses small, fast things to their background, and a camera that follows one keeps it where it was.
    """
    places, flowed = {}, dict(zip(expected.ids, _solid_bounds(expected), strict=True))
    for id, own in objects.items():
        assert own.memory is not None
        last = own.memory.box
        if id in flowed and paired_overlaps(last, flowed[id]) > settings.FLOW_TRUSTED_IOU:
            place = grown(flowed[id], settings.FLOW_MARGIN)
        else:
            # No detector will bring back a thing outside its classes, so the search for that widens quickly.
            least = 0 if id in before or own.target.has_class else settings.ROAMING_MARGIN
            place = grown(hull(np.array([last, flowed.get(id, moved(last, camera))])), settings.SEEK_MARGIN, least)
        places[id] = place.clip(0, 1)
    return places


def vanished(own: Followed, place: np.ndarray, was_visible: bool) -> Followed:
    """An object that was just now at the frame's edge has left. Any other is sought again, from `place` on.

    Many a thing stands on the lower edge, so one that no detector can bring back leaves by the sides only.
    """
    assert own.memory is not None
    has_left = was_visible and (at_edges(place) if own.target.has_class else at_edges(own.memory.box)[::2]).any()
    return replace(own, memory=replace(own.memory, seen=-np.inf) if has_left else replace(own.memory, box=place))


def memorize(
    context: Context,
    views: Views,
    followed: Mapping[ObjectId, Followed],
    masks: MaskBatch[ObjectId],
    sources: Mapping[ObjectId, Source],
    time: float,
) -> dict[ObjectId, Followed]:
    """The objects that have `masks`, with their memories brought up to them. A ready-made mask has no source."""
    due = [
        id for id in masks.ids if (id in sources and sources[id].used_memory) or _is_stale(followed[id].memory, time)
    ]
    ready_made = {id: MaskPrompt(masks.boxes[id]) for id in due if id not in sources}
    predictions = views.predict(ready_made, close_ups(followed))
    sources = {**sources, **{id: Source(own, settings.SEED_QUALITY, False) for id, own in predictions.items()}}

    def memories(ids: Sequence[ObjectId]) -> list[Memory]:
        return context.models.mask_model.memorize([sources[id].prediction for id in ids], masks.take(ids))

    made = dict(zip(due, context.in_batches(memories, due), strict=True))
    result = {}
    for id, box, area in zip(masks.ids, masks.bounds, masks.areas.tolist(), strict=True):
        memory = followed[id].memory
        if id in made:
            memory = _adding(
                followed[id], ObjectMemory(made[id], None, sources[id].quality ** 2 * area**0.25, time, box, time)
            )
        assert memory is not None
        result[id] = replace(followed[id], memory=replace(memory, box=box, seen=time))
    return result


def _is_stale(memory: ObjectMemory | None, time: float) -> bool:
    return memory is None or abs(time - memory.made) >= settings.MEMORY_SECONDS


def _adding(own: Followed, new: ObjectMemory) -> ObjectMemory:
    """The anchor is a prompt's mask, or else the best recent one that came from a detection."""
    if own.memory is None:
        return new
    faded = own.memory.merit * float(np.exp(-abs(new.made - own.memory.made) / settings.ANCHOR_FADE_SECONDS))
    if own.prompts or own.detected != new.made or new.merit < faded:
        return replace(own.memory, latest=new.anchor, merit=faded, made=new.made)
    return new


def _runs_off(box: np.ndarray, window: np.ndarray) -> bool:
    return bool(((np.abs(box - window) < _TOUCHING) & ~at_edges(window, _TOUCHING)).any())


def _solid_bounds(warped: MaskBatch[ObjectId]) -> np.ndarray:
    """The boxes of warped masks, without the shreds that flow leaves on the background."""
    boxes = warped.bounds.copy()
    for row, mask in enumerate(warped.logits > 0):
        core = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        if len(pieces := cv2.connectedComponentsWithStats(core)[2][1:]):
            corners, sizes = np.hsplit(pieces[pieces[:, 4] >= settings.SHRED_SHARE * pieces[:, 4].max(), :4], 2)
            boxes[row] = within(warped.regions[row], hull(np.hstack([corners, corners + sizes])) / SIDE)
    return boxes
