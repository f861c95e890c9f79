"""Seeking faces and number plates on their owners. One pass of the region model takes a sheet of 16 crops."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.pictures import brightened
from maskstream_core.geometry import centres, cut, grown, relative, resize, shares_in, snapped, within
from maskstream_core.language.private import FACE, HEAD, PLATE

_NAMES = {FACE: ("face", "human face"), HEAD: ("face", "human face"), PLATE: ("license plate", "number plate")}
"""What the region model is asked for. It finds a head best by its face."""
_GREY = 128
_CELLS = np.array([[x, y, x + 1, y + 1] for y, x in np.ndindex(settings.GRID, settings.GRID)]) / settings.GRID


class OnOwner(NamedTuple):
    """The region model's boxes on one owner's crop."""

    boxes: np.ndarray
    logits: np.ndarray
    merits: np.ndarray
    """The logits, lowered for a box that is out of place, and minus infinity for one that is off the owner."""


def on_owners(context: Context, image: np.ndarray, part: str, owners: np.ndarray) -> Iterator[OnOwner]:
    zones, views = places(part, owners, image.shape)
    for row, (boxes, logits) in enumerate(_on_sheets(context, image, part, views)):
        merits = logits - settings.OUT_OF_PLACE * (1 - shares_in(boxes, zones[[row]])[:, 0])
        yield OnOwner(boxes, logits, np.where(are_on(boxes, owners[[row]])[:, 0], merits, -np.inf))


def locate(context: Context, image: np.ndarray, parts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The region model's boxes, and their logits for each part, on one scale."""
    boxes, logits = context.models.grounder.locate(image, [_NAMES[part] for part in parts])
    context.on_progress()
    return boxes, logits - settings.PLATE_LEAD * np.equal(parts, PLATE)


def are_on(parts: np.ndarray, owners: np.ndarray) -> np.ndarray:
    return shares_in(parts, grown(owners, 0.1)) > settings.ON_ITS_OWNER


def places(part: str, owners: np.ndarray, size: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Where each owner's part must be, and the square in which it is sought."""
    pixels = np.array(size[1::-1] * 2)
    boxes = owners * pixels
    middles, (width, height) = centres(boxes), (boxes[:, 2:] - boxes[:, :2]).T
    if part == PLATE:
        zones, sides = within(boxes, np.array([0, 0.4, 1, 0.95])), 1.1 * np.maximum(width, height)
    else:
        head, bust = (np.minimum(height, np.maximum(a * height, b * width)) for a, b in ((0.25, 0.75), (0.45, 1)))
        zones, sides = np.column_stack([boxes[:, :3], boxes[:, 1] + head]), 1.2 * np.maximum(width, bust)
        middles[:, 1] = boxes[:, 1] + 0.46 * bust
    return zones / pixels, grown(np.tile(middles, 2), 0, sides[:, None] / 2) / pixels


def _on_sheets(
    context: Context, image: np.ndarray, part: str, views: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The boxes and logits in each view."""
    for start in range(0, len(views), len(_CELLS)):
        own = views[start : start + len(_CELLS)]
        sheet = np.full((settings.SHEET_SIDE, settings.SHEET_SIDE, 3), _GREY, np.uint8)
        for view, cell in zip(own, _CELLS, strict=False):
            pixels, shown = cut(image, view)
            x0, y0, x1, y1 = snapped(within(cell, relative(view, shown).clip(0, 1)), sheet.shape)
            sheet[y0:y1, x0:x1] = brightened(resize(pixels, (y1 - y0, x1 - x0)))
        boxes, logits = locate(context, sheet, [part])
        for view, cell in zip(own, _CELLS, strict=False):
            is_in = shares_in(boxes, cell[None])[:, 0] > settings.IN_ITS_WHOLE
            yield within(view, relative(cell, boxes[is_in]).clip(0, 1)).clip(0, 1), logits[is_in, 0]
