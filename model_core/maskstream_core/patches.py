"""Masks kept small: logits over a rectangle of the frame."""

import cv2
import msgspec
import numpy as np

from maskstream_core.geometry import WHOLE, hull, relative, sampled, within

CERTAIN = 8.0
"""Logits are clipped to this, and all that lies outside a patch is this far below zero."""
_STEPS = 127 / CERTAIN


class Patch(msgspec.Struct, frozen=True):
    box: np.ndarray
    """The rectangle that the cells cover: x0, y0, x1, y1 as fractions of the frame."""
    cells: np.ndarray
    """(h, w) int8 logits, in sixteenths."""

    @classmethod
    def of(cls, logits: np.ndarray, box: np.ndarray) -> "Patch | None":
        """Keep the part of `logits`, which cover `box`, that lies around the mask. None if the mask is empty."""
        x, y, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
        if not width:
            return None
        rows, columns = logits.shape
        x0, y0, x1, y1 = max(x - 2, 0), max(y - 2, 0), min(x + width + 2, columns), min(y + height + 2, rows)
        cells = np.ceil(logits[y0:y1, x0:x1] * _STEPS).clip(-127, 127).astype(np.int8)
        return cls(within(box, np.array([x0 / columns, y0 / rows, x1 / columns, y1 / rows])), cells)

    @property
    def logits(self) -> np.ndarray:
        return self.cells.astype(np.float32) / np.float32(_STEPS)

    @property
    def bounds(self) -> np.ndarray:
        """The mask's own box."""
        return within(self.box, bounds_of(self.cells))

    @property
    def area(self) -> float:
        """As a share of the frame."""
        return float((self.cells > 0).mean() * np.prod(self.box[2:] - self.box[:2]))

    def fitted(self, box: np.ndarray) -> "Patch":
        """The same mask, moved and stretched to fill a box."""
        return Patch(within(box, relative(self.bounds, self.box)), self.cells)

    def likeness(self, other: "Patch") -> float:
        """The intersection over union of two masks."""
        if (self.box[:2] >= other.box[2:]).any() or (other.box[:2] >= self.box[2:]).any():
            return 0.0
        both = hull(np.array([self.box, other.box]))
        return agreement(self.over(both, (48, 48)), other.over(both, (48, 48)))

    def over(self, box: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
        """The logits on a grid of `size` (height, width) that covers `box`."""
        return sampled(self._padded(), relative(self._padded_box(), box), size)

    def at(self, places: np.ndarray) -> np.ndarray:
        """The logits at (h, w, 2) places, each an x and a y as fractions of the frame."""
        source = self._padded_box()
        density = (np.array(self.cells.shape[::-1]) + 2) / (source[2:] - source[:2])
        cells = cv2.transform(places, np.column_stack([np.diag(density), -source[:2] * density - 0.5]))
        return cv2.remap(self._padded(), cells, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def _padded(self) -> np.ndarray:
        """With a ring of background, except at the frame's edge, beyond which the object goes on."""
        logits = cv2.copyMakeBorder(self.logits, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        for inside, ring in zip((self.box - WHOLE) * (1, 1, -1, -1) > 1e-4, _RINGS, strict=True):
            if inside:
                logits[ring] = -CERTAIN
        return logits

    def _padded_box(self) -> np.ndarray:
        cell = (self.box[2:] - self.box[:2]) / self.cells.shape[::-1]
        return self.box + np.concatenate([-cell, cell])


_RINGS: list[tuple[slice | int, slice | int]] = [np.s_[:, 0], np.s_[0, :], np.s_[:, -1], np.s_[-1, :]]


def bounds_of(logits: np.ndarray) -> np.ndarray:
    """A mask's box, in fractions of its grid."""
    x, y, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
    return np.array([x, y, x + width, y + height]) / (logits.shape[::-1] * 2)


def agreement(a: np.ndarray, b: np.ndarray) -> float:
    """The intersection over union of two masks, given as logits on one grid."""
    first, second = a > 0, b > 0
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)
