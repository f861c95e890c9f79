"""From a batch of small masks to full-size ones that share no pixel, as COCO RLE."""

from collections.abc import Container, Mapping, Sequence

import cv2
import numpy as np
from pycocotools import mask as coco

from maskstream_core.engine.masks import settings
from maskstream_core.geometry import grown, hull, intersections, snapped
from maskstream_core.mask_batch import SIDE, STEPS, MaskBatch
from maskstream_core.types import ObjectId

Box = tuple[int, int, int, int]


def encode(
    masks: MaskBatch[ObjectId], pointed: Container[ObjectId], size: tuple[int, int], wholes: Mapping[ObjectId, ObjectId]
) -> dict[ObjectId, tuple[Box, str]]:
    """The bounds and the RLE of each mask that keeps a pixel. A part shares its own with its whole."""
    cell = (masks.regions[:, 2:] - masks.regions[:, :2]) / SIDE
    boxes = snapped(grown(masks.bounds, 0, cell), size)
    logits = masks.sample_each(boxes / (size[::-1] * 2), ((y1 - y0, x1 - x0) for x0, y0, x1, y1 in boxes.tolist()))
    is_of = np.equal.outer([wholes.get(id, -1) for id in masks.ids], masks.ids)
    separate = _separated(logits, boxes, [id in pointed for id in masks.ids], is_of | is_of.T)
    encoded = {}
    for id, mask, (left, top, _, _) in zip(masks.ids, separate, boxes.tolist(), strict=True):
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        if width:
            box = left + x, top + y, left + x + width, top + y + height
            encoded[id] = box, run_lengths(mask[y : y + height, x : x + width], box[0], box[1], size)
    return encoded


def boxes_as_mask(boxes: np.ndarray, size: tuple[int, int]) -> tuple[Box, str]:
    """The bounds and the RLE of all that some boxes of pixels cover."""
    left, top, right, bottom = hull(boxes).tolist()
    mask = np.zeros((bottom - top, right - left), bool)
    for x0, y0, x1, y1 in boxes - [left, top, left, top]:
        mask[y0:y1, x0:x1] = True
    return (left, top, right, bottom), run_lengths(mask, left, top, size)


def run_lengths(mask: np.ndarray, left: int, top: int, size: tuple[int, int]) -> str:
    """The COCO RLE of a frame that holds `mask` at an offset, without making that frame."""
    columns = cv2.transpose(cv2.copyMakeBorder(mask.view(np.uint8), 1, 1, 0, 0, cv2.BORDER_CONSTANT, value=[0]))
    flat = columns.ravel()
    column, row = np.divmod(np.flatnonzero(flat[1:] != flat[:-1]), columns.shape[1])
    edges, repeats = np.unique((left + column) * size[0] + top + row, return_counts=True)
    # A run that reaches the foot of one column and goes on at the head of the next has no edge there.
    edges = edges[(repeats == 1) & (edges < size[0] * size[1])]
    runs = np.diff(edges, prepend=0, append=size[0] * size[1])
    return str(coco.frPyObjects({"size": list(size), "counts": runs.tolist()}, *size)["counts"], "ascii")


def _separated(
    logits: Sequence[np.ndarray], boxes: np.ndarray, pointed: Sequence[bool], sharing: np.ndarray
) -> list[np.ndarray]:
    """Each field of logits fills its box of pixels. Where two masks overlap, the more certain keeps the pixel."""
    masks = [field > round(settings.MASK_LOGIT * STEPS) for field in logits]
    sizes = [np.count_nonzero(mask) for mask in masks]
    for pair in np.argwhere(np.triu(intersections(boxes, boxes) * ~sharing, 1)).tolist():
        small, large = sorted(pair, key=lambda row: (not pointed[row], sizes[row]))
        low, high = boxes[pair, :2].max(0), boxes[pair, 2:].min(0)
        mine, theirs = (_slices(low - boxes[row, :2], high - boxes[row, :2]) for row in (small, large))
        contested = masks[small][mine] & masks[large][theirs]
        # Something that lies within another would otherwise vanish. A prompt's object keeps all too.
        keeps = pointed[small] > pointed[large] or np.count_nonzero(contested) > settings.CONTAINED_SHARE * sizes[small]
        won = contested if keeps else contested & (logits[small][mine] >= logits[large][theirs])
        masks[large][theirs] &= ~won
        masks[small][mine] &= won | ~contested
    return masks


def _slices(low: np.ndarray, high: np.ndarray) -> tuple[slice, slice]:
    return slice(low[1], high[1]), slice(low[0], high[0])
