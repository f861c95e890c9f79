"""Masks kept small and alike: each is a square of logits over its own rectangle of the frame."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import cv2
import msgspec
import numpy as np

from maskstream_core.geometry import WHOLE, areas, hull, intersections, relative, sampled, within

SIDE = 128
"""Cells along each side of a mask, whatever its object's size and shape."""
STEPS = 127 / 8
"""Logits are kept as int8, in steps of which this many make 1. All outside a mask's region is at the lowest, -8."""
_MARGIN = 2
"""Cells of a model's output that are kept around a mask, so that its edge can be interpolated."""
_IOU_SIZE = 48, 48


class MaskBatch[Id: int](msgspec.Struct, frozen=True, dict=True):
    """N masks, none of them empty. Boxes and places are in fractions of the frame."""

    ids: tuple[Id, ...]
    regions: np.ndarray
    """(N, 4) the box that each mask's cells cover."""
    logits: np.ndarray
    """(N, SIDE, SIDE) int8, in `STEPS`, as are the logits that methods return."""

    @staticmethod
    def empty() -> "MaskBatch[Id]":
        return MaskBatch((), np.zeros((0, 4)), np.zeros((0, SIDE, SIDE), np.int8))

    @staticmethod
    def of[OtherId: int](ids: Iterable[OtherId], regions: np.ndarray, logits: np.ndarray) -> "MaskBatch[OtherId]":
        """From (N, SIDE, SIDE) logits in steps, which may be fractions of one. Empty masks are left out."""
        whole = logits if logits.dtype == np.int8 else np.rint(logits).astype(np.int8)
        return MaskBatch(tuple(ids), regions, whole).where(whole.max((1, 2), initial=0) > 0)

    @staticmethod
    def cropped[OtherId: int](
        ids: Iterable[OtherId], regions: Iterable[np.ndarray], logits: Iterable[np.ndarray]
    ) -> "MaskBatch[OtherId]":
        """From a model's (h, w) logits, of any sizes, keeping the part around each mask."""
        parts, squares = crop_around([field[None] for field in logits], regions)
        return MaskBatch.of(ids, parts, squares[:, 0])

    def __len__(self) -> int:
        return len(self.ids)

    def __contains__(self, id: object) -> bool:
        return id in self._rows

    def __or__(self, other: "MaskBatch[Id]") -> "MaskBatch[Id]":
        """As with dictionaries, the right side's mask replaces the left's."""
        own = self.without(other)
        if not (own and other):
            return own or other
        return MaskBatch(
            own.ids + other.ids, np.vstack([own.regions, other.regions]), np.vstack([own.logits, other.logits])
        )

    def take(self, ids: Iterable[Id]) -> "MaskBatch[Id]":
        """Those of `ids` that have a mask, in that order."""
        return self.at([self._rows[id] for id in ids if id in self._rows])

    def without(self, ids: "MaskBatch[Id] | set[Id]") -> "MaskBatch[Id]":
        return self.where([id not in ids for id in self.ids])

    def where(self, kept: np.ndarray | Sequence[bool]) -> "MaskBatch[Id]":
        return self.at(np.flatnonzero(kept).tolist())

    def at(self, rows: Sequence[int]) -> "MaskBatch[Id]":
        """By position. A row may come several times, to be paired with another batch's."""
        if list(rows) == list(range(len(self))):
            return self  # With all that it has worked out.
        return MaskBatch(tuple(self.ids[row] for row in rows), self.regions[list(rows)], self.logits[list(rows)])

    def renamed[OtherId: int](self, ids: Iterable[OtherId]) -> "MaskBatch[OtherId]":
        return MaskBatch(tuple(ids), self.regions, self.logits)

    @cached_property
    def bounds(self) -> np.ndarray:
        """(N, 4) the masks' own boxes."""
        return within(self.regions, bounds_of(self.logits > 0))

    @cached_property
    def boxes(self) -> dict[Id, np.ndarray]:
        """`bounds` by id."""
        return dict(zip(self.ids, self.bounds, strict=True))

    @property
    def areas(self) -> np.ndarray:
        """(N,) as shares of the frame."""
        return share_of(self.logits > 0) * areas(self.regions)

    def fitted(self, boxes: np.ndarray) -> "MaskBatch[Id]":
        """Each mask moved and stretched to fill its box."""
        return MaskBatch(self.ids, within(boxes, relative(self.bounds, self.regions)), self.logits)

    def clipped(self, logit: float) -> "MaskBatch[Id]":
        most = round(logit * STEPS)
        return MaskBatch(self.ids, self.regions, self.logits.clip(-most, most))

    def iou[OtherId: int](self, other: "MaskBatch[OtherId]") -> np.ndarray:
        """(N,) of each mask with the one at the same position in `other`."""
        both = hull(np.array([self.bounds, other.bounds]))
        ours, theirs = (side.sample(both, _IOU_SIZE) > 0 for side in (self, other))
        return share_of(ours & theirs) / np.maximum(share_of(ours | theirs), 1e-9)

    def iou_table[OtherId: int](self, other: "MaskBatch[OtherId]") -> np.ndarray:
        """(N, M) of every mask with every one of `other`."""
        table = intersections(self.bounds, other.bounds)
        rows, columns = np.nonzero(table)
        table[rows, columns] = self.at(rows.tolist()).iou(other.at(columns.tolist()))
        return table

    def sample(self, boxes: np.ndarray, size: tuple[int, int] = (SIDE, SIDE)) -> np.ndarray:
        """(N, height, width): each mask's logits on a grid that covers its row of `boxes`."""
        return np.reshape(self.sample_each(boxes, [size] * len(self)), (-1, *size))

    def sample_each(self, boxes: np.ndarray, sizes: Iterable[tuple[int, int]]) -> list[np.ndarray]:
        """The same, with a height and width for each."""
        each = zip(self._pictures, relative(self.regions, boxes), sizes, strict=True)
        return [_signed(sampled(picture, box, size, smooth=True)) for picture, box, size in each]

    def warp(self, origins: Iterable[np.ndarray]) -> np.ndarray:
        """(N, SIDE, SIDE) logits. Each mask has a (h, w, 2) field of any size: the places to take logits from."""
        warped = np.empty(self.logits.shape, np.uint8)
        density = SIDE / (self.regions[:, 2:] - self.regions[:, :2])
        shifts = -self.regions[:, :2] * density - 0.5
        for row, (field, (across, down), (x, y)) in enumerate(zip(origins, density, shifts, strict=True)):
            cells = cv2.resize(cv2.transform(field, np.array([[across, 0, x], [0, down, y]])), (SIDE, SIDE))
            cv2.remap(self._pictures[row], cells, None, cv2.INTER_LINEAR, warped[row], cv2.BORDER_REPLICATE)
        return _signed(warped)

    @cached_property
    def _rows(self) -> dict[Id, int]:
        return {id: row for row, id in enumerate(self.ids)}

    @cached_property
    def _pictures(self) -> np.ndarray:
        """With a rim of background that sampling repeats outwards. At the frame's edge, the object goes on instead."""
        pictures = _unsigned(self.logits)
        left, top, right, bottom = ((self.regions - WHOLE) * (1, 1, -1, -1) > 1e-4).T
        pictures[left, :, 0] = pictures[top, 0] = pictures[right, :, -1] = pictures[bottom, -1] = 1
        return pictures


def crop_around(logits: Sequence[np.ndarray], regions: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """From N of a model's (K, h, w) logits, each over a region: the parts with masks, and int8 logits there."""
    squares = np.empty((len(logits), len(logits[0]) if logits else 1, SIDE, SIDE), np.uint8)
    parts = [_crop(*each) for each in zip(logits, regions, squares, strict=True)]
    return np.reshape(parts, (-1, 4)), _signed(squares)


def _crop(logits: np.ndarray, region: np.ndarray, squares: np.ndarray) -> np.ndarray:
    x, y, width, height = cv2.boundingRect((logits.max(0) > 0).view(np.uint8))
    limits = logits.shape[:0:-1] * 2
    x0, y0, x1, y1 = kept = np.clip([x - _MARGIN, y - _MARGIN, x + width + _MARGIN, y + height + _MARGIN], 0, limits)
    # Rounding up keeps every positive logit positive.
    steps = np.ceil(logits[:, y0:y1, x0:x1] * STEPS).clip(-127, 127).astype(np.int8)
    for picture, square in zip(_unsigned(steps), squares, strict=True):
        cv2.resize(picture, (SIDE, SIDE), square)
    return within(region, kept / limits)


def _unsigned(logits: np.ndarray) -> np.ndarray:
    """Moved up by 128, since OpenCV interpolates unsigned bytes only."""
    return logits.view(np.uint8) ^ 128


def _signed(pictures: np.ndarray) -> np.ndarray:
    """The way back, in place."""
    pictures ^= 128
    return pictures.view(np.int8)


def bounds_of(masks: np.ndarray) -> np.ndarray:
    """The (..., 4) boxes of (..., h, w) boolean masks, in fractions of their grid. Zeros for an empty one."""
    height, width = masks.shape[-2:]
    found = [cv2.boundingRect(mask) for mask in masks.reshape(-1, height, width).view(np.uint8)]
    boxes = np.reshape(found, (*masks.shape[:-2], 4)) / (width, height, width, height)
    boxes[..., 2:] += boxes[..., :2]
    return boxes


def share_of(masks: np.ndarray) -> np.ndarray:
    """The (...) share of its grid that each of (..., h, w) boolean masks covers."""
    rows = masks.reshape(-1, masks.shape[-2] * masks.shape[-1])
    # Counting along an axis is ten times as slow.
    return np.reshape([np.count_nonzero(row) for row in rows], masks.shape[:-2]) / rows.shape[1]
