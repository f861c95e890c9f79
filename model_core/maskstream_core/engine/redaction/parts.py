"""The spots for faces and number plates. One that cannot be placed is hidden where it must be."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from maskstream_core.engine.grounding.settings import EVEN_LOGIT
from maskstream_core.engine.grounding.sheets import are_on, on_owners, places
from maskstream_core.engine.redaction import settings
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Spot, boxes_of
from maskstream_core.geometry import centres, distinct, grown, relative, within
from maskstream_core.interfaces import SELECTED
from maskstream_core.language.private import HEAD

_HEAD_AROUND_FACE = np.array([-0.25, -0.45, 1.25, 1.05])


class Parts:
    """One kind of part on one keyframe."""

    def __init__(self, context: Context, image: np.ndarray, part: str, owners: Sequence[Spot]) -> None:
        self._part, self._owners, wholes = part, owners, boxes_of(owners)
        self._zones, self._merits = places(part, wholes, image.shape)[0], np.full(len(owners), -np.inf)
        self._sides = ((wholes[:, 2:] - wholes[:, :2]) * image.shape[1::-1]).max(1)
        self.seen = list[Spot]()
        """All that was found, and each owner's best box."""
        rows = np.flatnonzero(self._sides >= settings.LEAST_OWNER)[: settings.MOST_OWNERS]
        for row, (boxes, logits, merits) in zip(rows, on_owners(context, image, part, wholes[rows]), strict=True):
            self._merits[row] = best = merits.max(initial=-np.inf)
            counts = (logits > settings.FOUND) | ((merits == best) & (best > self._hopeless(int(row))))
            self.seen += [spot(part, box, logit) for box, logit in zip(boxes[counts], logits[counts], strict=True)]

    def to_hide(self, leftovers: Sequence[Spot]) -> list[Spot]:
        """With what the check has found, and the place where the part must be on each owner that still has none."""
        seen = self._with_owners(distinct_spots([*self.seen, *leftovers]))
        placed = {own.key for own in seen if own.is_tracked and own.score > SELECTED}
        bars = _by_size(self._sides, settings.PLACED)
        return seen + [
            Spot(self._part, settings.GUESS, zone.clip(0, 1), owner.key)
            for owner, zone, is_lost in zip(self._owners, self._zones, self._merits < bars, strict=True)
            if is_lost and owner.key not in placed and (owner.is_tracked or owner.score > settings.LIKELY)
        ]

    def _hopeless(self, row: int) -> float:
        is_sure = self._owners[row].is_tracked or self._owners[row].score > settings.SURE
        return settings.HOPELESS if is_sure else float(_by_size(self._sides[row], settings.HOPELESS_ON_A_DOUBT))

    def _with_owners(self, parts: Sequence[Spot]) -> list[Spot]:
        """A track has one at most, so that to spare someone never spares the face beside theirs."""
        tracked, result = [row for row, own in enumerate(self._owners) if own.is_tracked], list(parts)
        boxes = boxes_of(parts)
        off = np.linalg.norm(centres(relative(self._zones[None, tracked], boxes[:, None])) - 0.5, axis=-1)
        is_on = are_on(boxes, boxes_of(self._owners)[tracked])
        merits = is_on * (np.array([own.score for own in parts])[:, None] + 1) / (1 + off) ** 2
        for row, column in zip(*linear_sum_assignment(merits, maximize=True), strict=True):
            if is_on[row, column]:
                result[row] = replace(parts[row], key=self._owners[tracked[column]].key)
        return result


def _by_size(sides: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.interp(np.log(sides.clip(1)), np.log(settings.OWNER_SIDES), ends)


def spot(part: str, box: np.ndarray, logit: float) -> Spot:
    box = within(box, _HEAD_AROUND_FACE) if part == HEAD else box
    return Spot(part, float(expit(logit - EVEN_LOGIT)), grown(box, settings.PART_MARGIN).clip(0, 1))


def distinct_spots(spots: Sequence[Spot]) -> list[Spot]:
    ranked = sorted(spots, key=lambda own: -own.score)
    return [ranked[row] for row in distinct(boxes_of(ranked), settings.SAME_PART_IOU)]
