"""From small masks to full-size ones that share no pixel, as RLE."""

from collections.abc import Mapping

import cv2
import numpy as np
from pycocotools import mask as coco

from maskstream_core.engine.state import Shown
from maskstream_core.geometry import intersections, snapped
from maskstream_core.patches import Patch
from maskstream_core.types import Instance


def instances(objects: Mapping[int, Shown], patches: Mapping[int, Patch], size: tuple[int, int]) -> list[Instance]:
    """Both mappings are by id."""
    numbers = sorted(patches)
    boxes = np.array([snapped(patches[number].box, size) for number in numbers]).reshape(-1, 4)
    limits = size[::-1] * 2
    logits = [
        patches[n].over(box / limits, tuple((box[2:] - box[:2])[::-1])) for n, box in zip(numbers, boxes, strict=True)
    ]
    masks = [field > 0 for field in logits]
    sizes = [np.count_nonzero(mask) for mask in masks]
    prompted = [bool(objects[number].prompts) for number in numbers]
    for pair in np.argwhere(np.triu(intersections(boxes, boxes), 1)):
        small, large = sorted(pair, key=lambda n: (not prompted[n], sizes[n]))
        low, high = boxes[pair, :2].max(0), boxes[pair, 2:].min(0)
        mine, theirs = (_slices(low - boxes[n, :2], high - boxes[n, :2]) for n in (small, large))
        contested = masks[small][mine] & masks[large][theirs]
        # Something that lies within another, as a tie does, would otherwise vanish. A prompt's object keeps all too.
        keeps = prompted[small] > prompted[large] or np.count_nonzero(contested) > 0.6 * sizes[small]
        won = contested if keeps else contested & (logits[small][mine] >= logits[large][theirs])
        masks[large][theirs] &= ~won
        masks[small][mine] &= won | ~contested

    result = []
    for number, mask, (left, top, _, _) in zip(numbers, masks, boxes.tolist(), strict=True):
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        if width:
            shown, box = objects[number], (left + x, top + y, left + x + width, top + y + height)
            counts = encode(mask[y : y + height, x : x + width], box[0], box[1], size)
            role = shown.role
            result.append(
                Instance(number, role.label, round(shown.score, 4), box, counts, role.expressions, shown.prompts)
            )
    return result


def _slices(low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
    return slice(low[1], high[1]), slice(low[0], high[0])


def encode(mask: np.ndarray, left: int, top: int, size: tuple[int, int]) -> str:
    """The COCO RLE of a frame that holds `mask` at an offset, without making that frame."""
    columns = cv2.transpose(cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 0, 0, cv2.BORDER_CONSTANT, value=[0]))
    flat = columns.ravel()
    column, row = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), columns.shape[1])
    edges, repeats = np.unique((left + column) * size[0] + top + row, return_counts=True)
    # A run that reaches the foot of one column and goes on at the head of the next has no edge there.
    edges = edges[(repeats == 1) & (edges < size[0] * size[1])]
    runs = np.diff(edges, prepend=0, append=size[0] * size[1])
    return str(coco.frPyObjects({"size": list(size), "counts": runs.tolist()}, *size)["counts"], "ascii")
