"""From one keyframe's objects to those of the next, forwards or backwards, however each object began.

An object's mask comes from the first of these that it has: a seed, a detection, its memory.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.keyframes.flow import Flow
from maskstream_core.engine.masks import memory, settings
from maskstream_core.engine.masks.detected import from_boxes
from maskstream_core.engine.masks.duplicates import without_duplicates
from maskstream_core.engine.masks.objects import Followed, Objects
from maskstream_core.engine.masks.scene import Scene
from maskstream_core.engine.masks.warp import warp_onward
from maskstream_core.engine.prompting.candidates import Predicted
from maskstream_core.engine.selection.selection import Target
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Detection, boxes_of
from maskstream_core.geometry import overlaps, paired_overlaps
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.types import ObjectId


@dataclass(frozen=True)
class Motion:
    """How the picture has moved from the keyframe that the objects were on, within one shot."""

    camera: np.ndarray
    flow: Callable[[], Flow]
    """Called only if some object needs it."""


def propagate(
    context: Context, before: Objects, scene: Scene, motion: Motion | None, targets: Mapping[ObjectId, Target]
) -> Objects:
    """Only `targets` get a mask. With no `motion`, nothing carries over but the ids."""
    before = _retargeted(before if motion else Objects(before.without_memories().followed), targets)
    time, seeds = scene.keyframe.time, replace(scene.seeds, masks=scene.seeds.masks.take(targets))
    detections = {id: own for id, own in scene.detections.items() if id in targets and id not in seeds.masks}
    missed = [id for id in before.followed if id in targets and id not in detections and id not in seeds.masks]
    missed = [id for id in missed if before.is_sought(id, time)]

    last = before.masks.take(missed)
    expected = warp_onward(last, motion.flow()) if motion and last else last
    detections |= _stand_ins(before, expected, scene)
    if same := _met_again(before, expected, {id: own.box for id, own in detections.items()} | seeds.masks.boxes, scene):
        detections = {same.get(id, id): own for id, own in detections.items()}
        seeds = seeds.renamed(same)
    missed = [id for id in missed if id not in detections and id not in seeds.masks]

    ready_made = _segmenter_masks(scene, detections) | seeds.masks
    boxes = {id: own.box for id, own in detections.items() if id not in ready_made}
    predicted = from_boxes(
        context, scene.views, boxes, before, {id: targets[id].company for id in boxes if targets[id].is_found}
    )
    followed = dict(before.followed)
    for id in (*ready_made.ids, *predicted.masks.ids):
        score = detections[id].score if id in detections else seeds.scores[id]
        followed[id] = _detected(followed.get(id), targets[id], score, detections.get(id), scene)

    if motion and missed:
        recalled, lost = _seek(before, missed, expected, scene, motion.camera)
        predicted, followed = predicted | recalled, followed | lost

    masks, followed = without_duplicates(ready_made | predicted.masks, followed, before, detections)
    # What was followed back from a detection reaches that detection with no need of a memory.
    retraced = {id for id in seeds.masks.ids if targets[id].has_class}
    followed |= memory.memorize(context, scene.views, followed, masks.without(retraced), predicted.sources, time)
    return Objects(followed, masks)


def _retargeted(objects: Objects, targets: Mapping[ObjectId, Target]) -> Objects:
    followed = {id: replace(own, target=targets.get(id, own.target)) for id, own in objects.followed.items()}
    return Objects(followed, objects.masks)


def _stand_ins(before: Objects, expected: MaskBatch[ObjectId], scene: Scene) -> dict[ObjectId, Detection]:
    """Tracks that lie just where a missed object should be: the same thing, which the tracker has split."""
    pointed = {id for id, own in before.followed.items() if own.prompts}
    taken = pointed.union(scene.selection.targets)
    free = [own for own in scene.keyframe.detections if scene.selection.id_of(own) not in taken]
    stand_ins = {}
    for id, box in expected.without(
        pointed | {id for id in expected.ids if before.followed[id].target.is_found}
    ).boxes.items():
        strangers = [own for own in free if scene.selection.id_of(own) not in before.followed[id].neighbours]
        if detection := _lying_on(box, strangers, settings.STAND_IN_IOU):
            stand_ins[id] = detection
    return stand_ins


def _met_again(
    before: Objects, expected: MaskBatch[ObjectId], seen: Mapping[ObjectId, np.ndarray], scene: Scene
) -> dict[ObjectId, ObjectId]:
    """Each chapter of a file chooses anew. Maps a newcomer's id to that of the earlier chapter's object that it is."""
    same, targets = {}, scene.selection.targets
    inherited = scene.selection.inherited({id: before.followed[id].target for id in expected.ids if id not in seen})
    for old, target in inherited.items():
        for new in sorted(seen.keys() & targets.keys() - before.followed.keys()):
            is_for_the_same = targets[new].expressions.keys() <= target.expressions.keys()
            if is_for_the_same and paired_overlaps(seen[new], expected.boxes[old]) > settings.STAND_IN_IOU:
                same[new] = old
                break
    return same


def _segmenter_masks(scene: Scene, detections: Mapping[ObjectId, Detection]) -> MaskBatch[ObjectId]:
    if not (masks := scene.keyframe.masks):
        return MaskBatch.empty()
    keys = {id: own.key for id, own in detections.items() if own.key in masks}
    return masks.take(keys.values()).renamed(keys)


def _detected(before: Followed | None, target: Target, score: float, own: Detection | None, scene: Scene) -> Followed:
    others = [other for other in scene.keyframe.detections if scene.selection.id_of(other) and other is not own]
    if target.is_found:
        # A dress may well fill its wearer's box.
        others = [other for other in others if own and paired_overlaps(other.box, own.box) < settings.APART_IOU]
    neighbours = frozenset(map(scene.selection.id_of, others))
    now = Followed(target, score, scene.keyframe.time, neighbours)
    return replace(now, prompts=before.prompts, memory=before.memory) if before else now


def _seek(
    before: Objects, missed: Collection[ObjectId], expected: MaskBatch[ObjectId], scene: Scene, camera: np.ndarray
) -> tuple[Predicted[ObjectId], dict[ObjectId, Followed]]:
    """The masks of the missed objects that memory finds, and the others as they are now."""
    objects = {id: before.followed[id] for id in missed}
    places = memory.places_to_seek(objects, expected, before.masks, camera)
    found = memory.recall(scene.views, objects, places, expected)

    def is_a_neighbour(id: ObjectId) -> bool:
        """Memory can mistake a look-alike that has just covered its object."""
        neighbours = (own for own in scene.keyframe.detections if scene.selection.id_of(own) in objects[id].neighbours)
        return _lying_on(found.masks.boxes[id], neighbours, settings.NEIGHBOUR_IOU) is not None

    def is_elsewhere(id: ObjectId) -> bool:
        """If a hidden object of a known class is so far from where it was sought, that is for the tracker to say."""
        is_hidden = objects[id].target.has_class and id not in before.masks
        return is_hidden and not paired_overlaps(found.masks.boxes[id], places[id])

    masks = found.masks.where([not (is_a_neighbour(id) or is_elsewhere(id)) for id in found.masks.ids])
    lost = {id: memory.vanished(own, places[id], id in before.masks) for id, own in objects.items() if id not in masks}
    return Predicted(masks, found.sources), lost


def _lying_on(box: np.ndarray, detections: Iterable[Detection], least: float) -> Detection | None:
    detections = list(detections)
    overlap = overlaps(boxes_of(detections), box[None])[:, 0]
    return detections[int(overlap.argmax())] if overlap.max(initial=0) > least else None
