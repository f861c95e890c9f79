"""Faces and number plates, each sought on its owner's crop. One that cannot be placed is hidden where it must be."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from maskstream_core.engine.redaction import settings
from maskstream_core.engine.redaction.views import brightened
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Spot, boxes_of
from maskstream_core.geometry import centres, cut, distinct, grown, relative, resize, shares_in, snapped, within
from maskstream_core.interfaces import SELECTED
from maskstream_core.language.private import FACE, HEAD, PLATE

NAMES = {FACE: ("face", "human face"), HEAD: ("face", "human face"), PLATE: ("license plate", "number plate")}
"""What the region model is asked for. It finds a head best by its face."""
_HEAD_AROUND_FACE = np.array([-0.25, -0.45, 1.25, 1.05])
_GREY = 128
_CELLS = np.array([[x, y, x + 1, y + 1] for y, x in np.ndindex(settings.GRID, settings.GRID)]) / settings.GRID


class Parts:
    """One kind of part on one keyframe."""

    def __init__(self, context: Context, image: np.ndarray, part: str, owners: Sequence[Spot]) -> None:
        self._part, self._owners, size, wholes = part, owners, np.array(image.shape[1::-1] * 2), boxes_of(owners)
        self._zones, views = (own / size for own in (_on_vehicles if part == PLATE else _on_people)(wholes * size))
        self._sides = ((wholes * size)[:, 2:] - (wholes * size)[:, :2]).max(1)
        self._merits = np.full(len(owners), -np.inf)
        self.seen = list[Spot]()
        """All that was found, and each owner's best box."""
        rows = np.flatnonzero(self._sides >= settings.LEAST_OWNER)[: settings.MOST_OWNERS]
        for row, (boxes, logits) in zip(rows, _on_sheets(context, image, part, views[rows]), strict=True):
            merits = logits - settings.OUT_OF_PLACE * (1 - shares_in(boxes, self._zones[[row]])[:, 0])
            merits[~_are_on(boxes, wholes[[row]])[:, 0]] = -np.inf
            self._merits[row] = best = merits.max(initial=-np.inf)
            counts = (logits > settings.FOUND) | ((merits == best) & (best > settings.HOPELESS))
            self.seen += [spot(part, box, logit) for box, logit in zip(boxes[counts], logits[counts], strict=True)]

    def to_hide(self, leftovers: Sequence[Spot]) -> list[Spot]:
        """With what the check has found, and the place where the part must be on each owner that still has none."""
        seen = _with_owners(distinct_spots([*self.seen, *leftovers]), self._owners, self._zones)
        placed = {own.key for own in seen if own.is_tracked and own.score > SELECTED}
        bars = np.interp(np.log(self._sides.clip(1)), np.log(settings.OWNER_SIDES), settings.PLACED)
        return seen + [
            Spot(self._part, settings.GUESS, zone.clip(0, 1), owner.key)
            for owner, zone, is_lost in zip(self._owners, self._zones, self._merits < bars, strict=True)
            if is_lost and owner.key not in placed and (owner.is_tracked or owner.score > settings.LIKELY)
        ]


def _are_on(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return shares_in(parts, grown(wholes, 0.1)) > settings.ON_ITS_OWNER


def locate(context: Context, image: np.ndarray, parts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The region model's boxes, and their logits for each part, on one scale."""
    boxes, logits = context.models.grounder.locate(image, [NAMES[part] for part in parts])
    context.on_progress()
    return boxes, logits - settings.PLATE_LEAD * np.equal(parts, PLATE)


def distinct_spots(spots: Sequence[Spot]) -> list[Spot]:
    ranked = sorted(spots, key=lambda own: -own.score)
    return [ranked[row] for row in distinct(boxes_of(ranked), settings.SAME_PART_IOU)]


def spot(part: str, box: np.ndarray, logit: float) -> Spot:
    box = within(box, _HEAD_AROUND_FACE) if part == HEAD else box
    return Spot(part, float(expit(logit - settings.WEAK)), grown(box, settings.PART_MARGIN).clip(0, 1))


def _with_owners(parts: Sequence[Spot], owners: Sequence[Spot], zones: np.ndarray) -> list[Spot]:
    """A track has one at most, so that to spare someone never spares the face beside theirs."""
    tracked, result = [row for row, own in enumerate(owners) if own.is_tracked], list(parts)
    boxes, zones = boxes_of(parts), zones[tracked]
    off = np.linalg.norm(centres(relative(zones[None], boxes[:, None])) - 0.5, axis=-1)
    is_on = _are_on(boxes, boxes_of(owners)[tracked])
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
    for start in range(0, len(views), len(_CELLS)):
        own = views[start : start + len(_CELLS)]
        sheet = np.full((settings.SHEET_SIDE, settings.SHEET_SIDE, 3), _GREY, np.uint8)
        for view, cell in zip(own, _CELLS, strict=False):
            pixels, shown = cut(image, view)
            x0, y0, x1, y1 = snapped(within(cell, relative(view, shown).clip(0, 1)), sheet.shape)
            sheet[y0:y1, x0:x1] = brightened(resize(pixels, (y1 - y0, x1 - x0)))
        boxes, logits = locate(context, sheet, [part])
        for view, cell in zip(own, _CELLS, strict=False):
            is_in = shares_in(boxes, cell[None])[:, 0] > settings.HIDDEN_SHARE
            yield within(view, relative(cell, boxes[is_in]).clip(0, 1)).clip(0, 1), logits[is_in, 0]
