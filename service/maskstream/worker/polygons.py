"""Masks as COCO polygons that cover exactly the same pixels."""

import cv2
import numpy as np

from maskstream.exports.patches import to_patch
from maskstream.records import Polygons, Rle


def to_polygons(rle: Rle) -> Polygons:
    patch = to_patch(rle)
    if patch is None:
        return Polygons(size=rle.size, polygons=[])
    # Contours run through pixel centres. At twice the size, those round to the corners of the true pixels.
    doubled = cv2.resize(patch.mask, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [_without_repeats((contour[:, 0] + 1) // 2 + (patch.left, patch.top)) for contour in contours]
    parents: list[int] = hierarchy[0, :, 3].tolist()
    outlines = {number: [rings[number]] for number, parent in enumerate(parents) if parent < 0}
    for hole, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            # COCO has no holes, so go out to each and back the same way, which encloses nothing.
            anchor = rings[parent][-1:]
            elbow = np.array([(hole[0, 0], anchor[0, 1])])
            outlines[parent] += [elbow, hole, hole[:1], elbow, anchor]
    return Polygons(size=rle.size, polygons=[np.concatenate(parts).ravel().tolist() for parts in outlines.values()])


def _without_repeats(ring: np.ndarray) -> np.ndarray:
    return ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
