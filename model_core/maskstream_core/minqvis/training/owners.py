"""Which of a staged scene's objects each query shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maskstream_core.geometry import overlaps, shares_in
from maskstream_core.minqvis.gate import Detections
from maskstream_core.minqvis.training.footage import Footage
from maskstream_core.minqvis.training.pictures import Truth

NOBODY = -1
_FITS, _NEAR = 0.5, 0.3
_SHOWN = 0.12
_OF_ITS_CLASS = 0.1


class Owners(NamedTuple):
    objects: np.ndarray
    """(N,)"""
    fits: np.ndarray
    """(N,) whether the box is the object's, and not just near it."""
    unknown: np.ndarray
    """(N,) whether it lies in a crowd, whose members have no labels, or gives its object another class."""

    def are_real(self) -> np.ndarray:
        """1 for the first query that fits each object, and NaN for one that counts neither way."""
        result = np.where(self.unknown, np.nan, 0.0)
        for own in np.unique(self.objects[self.objects != NOBODY]):
            rows = np.flatnonzero(self.objects == own)
            first = rows[self.fits[rows].argmax()]
            result[rows] = 0
            result[first] = 1 if self.fits[first] and not self.unknown[first] else np.nan
        return result


def owners(found: Detections, footage: Footage, truth: Truth, labels: Sequence[str]) -> Owners:
    columns = [labels.index(own) if own in labels else len(labels) for own in footage.labels]
    agreement = np.pad(found.classes, ((0, 0), (0, 1)))[:, columns]
    visible, entire = (overlaps(found.boxes, truth.boxes[:, side]) for side in (0, 1))
    is_akin, overlap = agreement > _OF_ITS_CLASS, np.maximum(visible, entire * (truth.shown > 0.4))
    is_near = (overlap > np.where(is_akin, _NEAR, 0.65)) & footage.counted & (truth.shown > _SHOWN)
    best = (is_near * (overlap + visible / 2 + is_akin / 2)).argmax(1)
    rows = np.arange(len(best))
    in_a_crowd = ((shares_in(found.boxes, truth.boxes[:, 0]) > 0.5) & is_akin & ~footage.counted).any(1)
    # An object that is mostly out of the frame or hidden is still an object.
    on_a_sliver = ((visible > _NEAR) & is_akin).any(1)
    is_owned = is_near[rows, best]
    unknown = np.where(is_owned, ~is_akin[rows, best], in_a_crowd | on_a_sliver)
    return Owners(np.where(is_owned, best, NOBODY), is_owned & (overlap[rows, best] > _FITS), unknown)
