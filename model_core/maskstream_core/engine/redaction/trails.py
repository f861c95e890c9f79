"""A trail is a cover through time. It goes on from spot to spot, and by flow where a keyframe has none for it."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment

from maskstream_core.engine.redaction import settings
from maskstream_core.engine.redaction.follow import follow, still_alike
from maskstream_core.engine.tracking.keyframe import boxes_of
from maskstream_core.geometry import distances, grown, hull, overlaps, shares_in
from maskstream_core.interfaces import SELECTED
from maskstream_core.language.private import OWNERS
from maskstream_core.types import NO_ID, ObjectId


class Trail(msgspec.Struct, frozen=True, array_like=True):
    label: str
    score: float
    box: np.ndarray
    whole: ObjectId
    """The track that it is, or is a part of."""
    patience: float
    """For how many seconds more it may be carried."""
    id: ObjectId = NO_ID

    @classmethod
    def seen(cls, label: str, score: float, box: np.ndarray, whole: ObjectId) -> "Trail":
        return cls(
            label, score, box, whole, settings.CARRY_SECONDS if score > SELECTED else settings.WEAK_CARRY_SECONDS
        )

    @property
    def kind(self) -> str:
        """A part's name, or nothing for a whole: a truck may be called a bus on the next keyframe."""
        return self.label if self.label in OWNERS else ""


def carried(trails: Sequence[Trail], pictures: Sequence[np.ndarray], seconds: float) -> tuple[np.ndarray, list[Trail]]:
    """Their paths through the pictures, and the trails as they would be on the last with no spot to go on from."""
    path = follow(boxes_of(trails), pictures)
    boxes, result = grown(path[-1], settings.CARRY_GROWTH * seconds), []
    for own, box, is_alike in zip(trails, boxes, still_alike(path, pictures), strict=True):
        patience = own.patience if is_alike else min(own.patience, settings.WEAK_CARRY_SECONDS)
        result.append(replace(own, score=min(own.score, settings.GUESS), box=box, patience=patience - seconds))
    return path, result


def still_needed(trails: Sequence[Trail], others: Sequence[Trail]) -> list[Trail]:
    """Those that have not run out, left the frame, or come under one of the others."""
    boxes = boxes_of(trails)
    is_in_view = shares_in(boxes, np.array([[0, 0, 1, 1]]))[:, 0] > 0
    shares = shares_in(boxes.clip(0, 1), boxes_of(others)) * _may_be_one(trails, others)
    is_needed = is_in_view & (shares.max(1, initial=0) < settings.HIDDEN_SHARE)
    return [own for own, needed in zip(trails, is_needed, strict=True) if needed and own.patience > 0]


def links(old: Sequence[Trail], new: Sequence[Trail]) -> dict[int, int]:
    """For each of the new that goes on from one of the old, that one's place."""
    before, after = boxes_of(old), boxes_of(new)
    wholes = np.array([own.whole for own in old])[:, None], np.array([own.whole for own in new])
    costs, is_same = distances(before, after) / settings.LINK_DISTANCE, wholes[0] == wholes[1]
    costs = np.where(is_same & (wholes[0] > 0), np.tanh(costs) / 2 - 1, costs)
    costs[~_may_be_one(old, new) | (~is_same & (overlaps(before, after) < settings.LINK_IOU))] = 1
    pairs = zip(*linear_sum_assignment(costs.clip(max=1)), strict=True)
    return {column: row for row, column in pairs if costs[row, column] < 1}


def between(forward: np.ndarray, backward: np.ndarray) -> Iterator[np.ndarray]:
    """From a trail's paths each way. They hide little while the two agree, and all between them when they do not."""
    for share, ahead, back in zip(np.linspace(0, 1, len(forward)), forward, backward, strict=True):
        yield hull(np.array([ahead, back, (1 - share) * forward[0] + share * backward[-1]]))


def _may_be_one(a: Sequence[Trail], b: Sequence[Trail]) -> np.ndarray:
    table = [[x.kind == y.kind and (x.whole == y.whole or not x.whole or not y.whole) for y in b] for x in a]
    return np.array(table, bool).reshape(len(a), len(b))
