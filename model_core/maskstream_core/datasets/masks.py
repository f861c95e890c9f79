"""The three ways in which COCO-style files spell a mask."""

from typing import Any, TypedDict

import numpy as np
from pycocotools import mask as coco_mask
from pydantic import FiniteFloat


class Rle(TypedDict):
    size: tuple[int, int]
    counts: str | list[int]


Segmentation = Rle | list[list[FiniteFloat]]
"""Run lengths, compressed or not, or polygons."""


def compressed(segmentation: Segmentation, size: tuple[int, int]) -> dict[str, Any]:
    """The mask as compressed RLE. `size` is the frame's height and width."""
    if isinstance(segmentation, list):
        polygons = [polygon for polygon in segmentation if len(polygon) >= 6]
        if polygons:
            return coco_mask.merge(coco_mask.frPyObjects(polygons, *size))
        segmentation = Rle(size=size, counts=[size[0] * size[1]])
    rle = {"size": list(segmentation["size"]), "counts": segmentation["counts"]}
    return rle if isinstance(rle["counts"], str) else coco_mask.frPyObjects(rle, *segmentation["size"])


def decoded(segmentation: Segmentation | None, size: tuple[int, int]) -> np.ndarray:
    """The mask as booleans; all false for None."""
    if segmentation is None:
        return np.zeros(size, bool)
    return coco_mask.decode(compressed(segmentation, size)).view(bool)


def area(segmentation: Segmentation | None, size: tuple[int, int]) -> int:
    return 0 if segmentation is None else int(coco_mask.area(compressed(segmentation, size)))
