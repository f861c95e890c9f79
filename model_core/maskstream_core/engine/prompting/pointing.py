"""A caller's points and boxes as a mask."""

import numpy as np

from maskstream_core.engine.prompting.candidates import Predicted, best_for_boxes, best_for_points
from maskstream_core.engine.prompting.views import Views
from maskstream_core.interfaces import MaskPrompt
from maskstream_core.types import ObjectId, Prompt


def as_mask_prompt(prompt: Prompt, size: tuple[int, int]) -> MaskPrompt:
    height, width = size
    box = None if prompt.box is None else np.clip(np.array(prompt.box) / [width, height, width, height], 0, 1)
    return MaskPrompt(box, tuple((min(x / width, 1), min(y / height, 1), inside) for x, y, inside in prompt.points))


def outline(views: Views, prompt: MaskPrompt, id: ObjectId) -> Predicted[ObjectId]:
    predictions = views.predict({id: prompt}, close_ups={id: id})
    if prompt.box is not None and not prompt.points:
        return best_for_boxes(predictions, {id: prompt.box})
    return best_for_points(id, predictions[id], prompt.points)
