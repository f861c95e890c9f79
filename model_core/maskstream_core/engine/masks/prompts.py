"""Turning a caller's points and boxes into objects."""

from maskstream_core.engine.masks import settings
from maskstream_core.engine.masks.memory import memorize
from maskstream_core.engine.masks.objects import Followed, Objects
from maskstream_core.engine.masks.scene import Scene
from maskstream_core.engine.prompting.pointing import as_mask_prompt, outline
from maskstream_core.engine.selection.selection import Target
from maskstream_core.engine.support.context import Context
from maskstream_core.geometry import paired_overlaps
from maskstream_core.labels import UNKNOWN
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.types import ObjectId


def place(context: Context, objects: Objects, scene: Scene, number: int, new_id: ObjectId) -> Objects | None:
    """With the prompt's object added, or None if it points at nothing. An object that has an id keeps it."""
    prompt = as_mask_prompt(context.request.prompts[number], scene.segment.frame.size)
    predicted = outline(scene.views, prompt, new_id)
    if not predicted.masks:
        return None
    id, target = _known_as(predicted.masks, objects, scene) or (new_id, Target(UNKNOWN))
    earlier = objects.followed[id].prompts if id in objects.followed else ()
    own = {id: Followed(target, 1.0, scene.keyframe.time, prompts=(*earlier, number))}
    mask = predicted.masks.renamed([id])
    own = memorize(context, scene.views, own, mask, {id: predicted.sources[new_id]}, scene.keyframe.time)
    return Objects(objects.followed | own, objects.masks | mask)


def _known_as(mask: MaskBatch[ObjectId], objects: Objects, scene: Scene) -> tuple[ObjectId, Target] | None:
    for id, iou in zip(objects.masks.ids, mask.iou_table(objects.masks)[0], strict=True):
        if iou > settings.PROMPT_MASK_IOU:
            return id, objects.followed[id].target
    for id, detection in scene.detections.items():
        if paired_overlaps(detection.box, mask.bounds[0]) > settings.PROMPT_BOX_IOU:
            return id, scene.selection.targets.get(id, Target(detection.label))
    return None
