"""Masks as small arrays around each object. Decoding one at the size of a 4K frame costs 8 MB, mostly of zeros."""

from dataclasses import dataclass

import cv2
import numpy as np

from maskstream.errors import ExportError
from maskstream.records import FrameRecord, Rle, TrackedObject


@dataclass(frozen=True)
class Patch:
    left: int
    top: int
    mask: np.ndarray
    """uint8, 1 on the object, cropped to its bounds."""

    def within(self, image: np.ndarray) -> np.ndarray:
        """A view of the part of a full-size image that the patch covers."""
        height, width = self.mask.shape
        return image[self.top : self.top + height, self.left : self.left + width]

    def fill(self, image: np.ndarray, value: int) -> None:
        cv2.copyTo(self.mask * np.uint8(value), self.mask, self.within(image))

    def outlines(self, *, holes: bool) -> tuple[np.ndarray, ...]:
        mode = cv2.RETR_LIST if holes else cv2.RETR_EXTERNAL
        return tuple(cv2.findContours(self.mask, mode, cv2.CHAIN_APPROX_SIMPLE, offset=(self.left, self.top))[0])


def patches(record: FrameRecord, size: tuple[int, int]) -> list[tuple[TrackedObject, Patch]]:
    """The objects of a frame of this size, largest first, so that painting them in order hides no small one."""
    for tracked in record.objects:
        if tracked.mask.size != size:
            raise ExportError(f"The masks of frame {record.index} do not have its size. Are they from another video?")
    found = [(tracked, patch) for tracked in record.objects if (patch := to_patch(tracked.mask.rle()))]
    return sorted(found, key=lambda pair: -pair[1].mask.size)


def to_patch(rle: Rle) -> Patch | None:
    """None for an empty mask."""
    height, width = rle.size
    runs = _runs(rle.counts)
    if runs.sum() != height * width or runs.min() < 0:
        raise ExportError("A mask's counts do not add up to its size.")
    if not runs[1::2].any():
        return None
    edges = np.cumsum(runs[: len(runs) // 2 * 2])
    left, right = edges[0] // height, -(-edges[-1] // height)
    lengths = np.diff(edges, prepend=left * height, append=right * height)
    columns = np.repeat((np.arange(len(lengths)) & 1).astype(np.uint8), lengths).reshape(-1, height)
    top, _, rows, _ = cv2.boundingRect(columns)
    return Patch(int(left), top, cv2.transpose(columns[:, top : top + rows]))


def _runs(counts: str) -> np.ndarray:
    """COCO writes signed numbers five bits to a character, and from the fourth on as differences from two before."""
    digits = np.frombuffer(counts.encode(), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(digits & 32 == 0)
    if not len(ends) or ends[-1] != len(digits) - 1:
        return np.zeros(1, np.int64)
    widths = np.diff(ends, prepend=-1)
    starts = ends - widths + 1
    runs = np.add.reduceat((digits & 31) << 5 * (np.arange(len(digits)) - np.repeat(starts, widths)), starts)
    runs -= (digits[ends] >> 4 & 1) << 5 * widths
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs
