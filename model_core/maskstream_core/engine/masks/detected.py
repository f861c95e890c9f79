"""Masks for the objects that the detector or a search sees."""

from collections.abc import Hashable, Mapping

import numpy as np

from maskstream_core.engine.masks.memory import recall
from maskstream_core.engine.masks.objects import Objects
from maskstream_core.engine.prompting.candidates import Predicted, averaged, best_for_boxes
from maskstream_core.engine.prompting.views import Views
from maskstream_core.engine.support.context import Context
from maskstream_core.interfaces import MaskPrompt
from maskstream_core.types import ObjectId


def from_boxes(
    context: Context,
    views: Views,
    boxes: Mapping[ObjectId, np.ndarray],
    before: Objects,
    close_ups: Mapping[ObjectId, Hashable],
) -> Predicted[ObjectId]:
    last = before.masks.take(boxes)
    expected = last.fitted(np.reshape([boxes[id] for id in last.ids], (-1, 4)))
    remembered = {id: own for id, own in before.followed.items() if id in boxes and own.is_asked_for and own.memory}

    # A caller may have pointed at other than what the box holds, so there the box only says where to seek.
    pointed = recall(views, remembered, {id: boxes[id] for id, own in remembered.items() if own.prompts}, expected)
    prompts = {id: MaskPrompt(box) for id, box in boxes.items() if id not in pointed.masks}
    plain = best_for_boxes(views.predict(prompts, close_ups), boxes, expected)

    # A box alone takes in a rucksack on one keyframe and leaves it out on the next. Memory alone keeps its mistakes.
    compared = plain.masks.take(id for id in remembered if id in expected)
    jumped = compared.where(compared.iou(expected.take(compared.ids)) < context.profile.steady_iou)
    prompts = {id: MaskPrompt(boxes[id], memories=remembered[id].memories) for id in jumped.ids}
    return pointed | averaged(plain, best_for_boxes(views.predict(prompts, close_ups), boxes, expected))
