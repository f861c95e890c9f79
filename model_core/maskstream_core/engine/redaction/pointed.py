"""For a blur, a click means the whole of the object that it lands on, for as long as that is in view."""

import numpy as np

from maskstream_core.engine.prompting.candidates import best_for_boxes
from maskstream_core.engine.prompting.pointing import as_mask_prompt, outline
from maskstream_core.engine.prompting.views import Views
from maskstream_core.engine.redaction import settings
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Keyframe, Pointed
from maskstream_core.engine.tracking.track import Tracked
from maskstream_core.geometry import grown, intersections, paired_overlaps
from maskstream_core.interfaces import MaskPrompt
from maskstream_core.types import TrackKey

_SPECK = 0.002


def pointed_at(context: Context, tracked: Tracked) -> tuple[Pointed, ...]:
    segment, tracking, keyframe, *_ = tracked
    assert keyframe is not None
    views, result = Views(context, segment.frame.image, keyframe.detections), []
    for number in segment.end.prompts:
        prompt = as_mask_prompt(context.request.prompts[number], segment.frame.size)
        masks = outline(views, prompt, tracking.prompt_ids[number]).masks
        result.append(Pointed(number, masks, _holders(views, keyframe, prompt)))
    return tuple(result)


def _holders(views: Views, keyframe: Keyframe, prompt: MaskPrompt) -> tuple[TrackKey, ...]:
    """The tracks whose masks obey every point. A box asks for no more than it holds."""
    if prompt.box is not None:
        return tuple(o.key for o in keyframe.detections if paired_overlaps(o.box, prompt.box) > settings.SAME_AS_BOX)
    specks = grown(np.array([point[:2] * 2 for point in prompt.points]), 0, _SPECK)
    boxes = {own.key: own.box for own in keyframe.detections if intersections(specks, own.box[None]).any()}
    masks = best_for_boxes(views.predict({key: MaskPrompt(box) for key, box in boxes.items()}), boxes).masks
    wanted = [inside for _, _, inside in prompt.points]
    return tuple(
        key
        for row, key in enumerate(masks.ids)
        if (masks.at([row] * len(specks)).sample(specks, (1, 1)).ravel() > 0).tolist() == wanted
    )
