"""Faces and number plates, each sought on its owner's crop. One that cannot be placed is hidden where it must be."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from maskstream_core.engine.redaction import settings
from maskstream_core.engine.redaction.wholes import brightened
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Spot, boxes_of
from maskstream_core.geometry import centres, cut, distinct, grown, relative, resize, shares_in, snapped, within
from maskstream_core.language.private import FACE, HEAD, PLATE

NAMES = {FACE: ("face", "human face"), HEAD: ("face", "human face"), PLATE: ("license plate", "number plate")}
"""What the region model is asked for. It finds a head best by its face."""
_HEAD_AROUND_FACE = np.array([-0.25, -0.45, 1.25, 1.05])
_GREY = 128


def parts_of(context: Context, image: np.ndarray, part: str, owners: Sequence[Spot]) -> list[Spot]:
    size, wholes = np.array(image.shape[1::-1] * 2), boxes_of(owners)
    zones, views = (own / size for own in (_on_vehicles if part == PLATE else _on_people)(wholes * size))
    sides = ((wholes * size)[:, 2:] - (wholes * size)[:, :2]).max(1)
    looked_at = np.flatnonzero(sides >= settings.LEAST_OWNER)[: settings.MOST_SHEETS * settings.SHEET_GRIDS[-1] ** 2]
    seen, is_placed = list[Spot](), np.zeros(len(owners), bool)
    for row, (boxes, logits) in zip(looked_at, _on_sheets(context, image, part, views[looked_at]), strict=True):
        is_on_it = shares_in(boxes, grown(wholes[[row]], 0.1))[:, 0] > settings.ON_ITS_OWNER
        merits = logits - settings.OUT_OF_PLACE * (1 - shares_in(boxes, zones[[row]])[:, 0])
        merits[~is_on_it] = -np.inf
        counts = (logits > settings.FOUND) | (is_on_it & (merits == merits.max(initial=-np.inf)))
        seen += [spot(part, box, logit) for box, logit in zip(boxes[counts], logits[counts], strict=True)]
        is_placed[row] = merits.max(initial=-np.inf) > settings.PLACED

    seen.sort(key=lambda own: -own.score)
    seen = [seen[row] for row in distinct(boxes_of(seen), settings.SAME_PART_IOU)]
    seen = _with_owners(seen, owners, zones)
    guessed = [
        Spot(part, settings.GUESS, zone.clip(0, 1), owner.key)
        for owner, zone, placed in zip(owners, zones, is_placed, strict=True)
        if not placed and (owner.is_tracked or owner.score > settings.CONVINCING)
    ]
    return seen + guessed


def spot(part: str, box: np.ndarray, logit: float) -> Spot:
    box = within(box, _HEAD_AROUND_FACE) if part == HEAD else box
    return Spot(part, float(expit(logit - settings.PLACED - 0.5)), grown(box, settings.PART_MARGIN).clip(0, 1))


def _with_owners(parts: Sequence[Spot], owners: Sequence[Spot], zones: np.ndarray) -> list[Spot]:
    """A track has one at most, so that to spare someone never spares the face beside theirs."""
    tracked, result = [row for row, own in enumerate(owners) if own.is_tracked], list(parts)
    boxes, zones = boxes_of(parts), zones[tracked]
    off = np.linalg.norm(centres(relative(zones[None], boxes[:, None])) - 0.5, axis=-1)
    is_on = shares_in(boxes, grown(boxes_of(owners)[tracked], 0.1)) > settings.ON_ITS_OWNER
    merits = is_on * (np.array([own.score for own in parts])[:, None] + 1) / (1 + off) ** 2
    for row, column in zip(*linear_sum_assignment(merits, maximize=True), strict=True):
        if is_on[row, column]:
            result[row] = replace(parts[row], key=owners[tracked[column]].key)
    return result


def _on_people(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From boxes in pixels: where each one's part must be, and the square in which it is sought."""
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    head, bust = (np.minimum(height, np.maximum(a * height, b * width)) for a, b in ((0.25, 0.75), (0.45, 1)))
    middle = np.column_stack([centres(boxes)[:, 0], boxes[:, 1] + 0.46 * bust])
    return np.column_stack([boxes[:, :3], boxes[:, 1] + head]), _squares(middle, 1.2 * np.maximum(width, bust))


def _on_vehicles(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sides = (boxes[:, 2:] - boxes[:, :2]).max(1)
    return within(boxes, np.array([0, 0.4, 1, 0.95])), _squares(centres(boxes), 1.1 * sides)


def _squares(middles: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return grown(np.tile(middles, 2), 0, sides[:, None] / 2)


def _on_sheets(
    context: Context, image: np.ndarray, part: str, views: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The boxes and logits in each view. One pass of the region model costs the same for 16 crops as for one."""
    most = settings.SHEET_GRIDS[-1] ** 2
    for own in np.array_split(views, -(-len(views) // most)) if len(views) else ():
        grid = next(side for side in settings.SHEET_GRIDS if side**2 >= len(own))
        cells = np.array([[n % grid, n // grid, n % grid + 1, n // grid + 1] for n in range(len(own))]) / grid
        sheet = np.full((settings.SHEET_SIDE, settings.SHEET_SIDE, 3), _GREY, np.uint8)
        for view, cell in zip(own, cells, strict=True):
            pixels, shown = cut(image, view)
            x0, y0, x1, y1 = snapped(within(cell, relative(view, shown).clip(0, 1)), sheet.shape)
            sheet[y0:y1, x0:x1] = brightened(resize(pixels, (y1 - y0, x1 - x0)))
        boxes, logits = context.models.grounder.locate(sheet, [NAMES[part]])
        context.on_progress()
        for view, cell in zip(own, cells, strict=True):
            is_in = shares_in(boxes, cell[None])[:, 0] > settings.HIDDEN_SHARE
            yield within(view, relative(cell, boxes[is_in]).clip(0, 1)).clip(0, 1), logits[is_in, 0]
