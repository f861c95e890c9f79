"""Labelled stills, each as several views."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from maskstream_core.datasets.files import read_json
from maskstream_core.datasets.instances import CocoFile
from maskstream_core.datasets.masks import compressed
from maskstream_core.geometry import WHOLE, areas, cut, intersections, relative
from maskstream_core.training.clips import Source
from maskstream_core.training.plan import Decoder

_IN_VIEW = 0.5
"""An object with less than this share in a view counts neither way."""


@dataclass(frozen=True)
class Photo:
    id: int
    image: np.ndarray
    ids: np.ndarray
    """(N,) of its annotations."""
    labels: np.ndarray
    boxes: np.ndarray
    counted: np.ndarray
    """False for a crowd, and for what is mostly out of view."""
    outlines: Sequence[dict[str, Any]] = ()
    """As COCO's run lengths. A zoomed view has none."""

    def masks(self) -> Iterator[np.ndarray]:
        return (np.ascontiguousarray(coco_mask.decode(own)) for own in self.outlines)

    def zoomed(self, random: np.random.Generator) -> "Photo":
        """A mirrored part around one of its objects, as a video would frame its subject."""
        size = random.uniform(0.35, 0.7) * np.array([1, random.uniform(0.7, 1.1)])
        middle = self.boxes[random.integers(len(self.boxes))].reshape(2, 2).mean(0) + random.normal(0, 0.1, 2)
        corner = np.clip(middle - size / 2, 0, 1 - size)
        pixels, view = cut(self.image, np.r_[corner, corner + size])
        boxes = relative(view, self.boxes)[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0)
        shown = intersections(boxes, WHOLE[None])[:, 0] / np.maximum(areas(boxes), 1e-9)
        columns = self.ids, self.labels, boxes.clip(0, 1), self.counted & (shown > _IN_VIEW)
        return Photo(self.id, np.ascontiguousarray(pixels[:, ::-1]), *(column[shown > 0] for column in columns))


def read_photos(source: Source, data: Path, decode: Decoder) -> Iterator[Photo]:
    """Those that show any object."""
    file, by_image = read_json(data / source.annotations, CocoFile), defaultdict(list)
    names = {category.id: source.rename.get(category.name, category.name) for category in file.categories}
    for annotation in file.annotations:
        by_image[annotation.image_id].append(annotation)
    for entry in file.images:
        if own := by_image[entry.id]:
            size = entry.height, entry.width
            outlines = [compressed(each.segmentation, size) for each in own]
            corners, sides = np.hsplit(coco_mask.toBbox(outlines), 2)
            yield Photo(
                entry.id,
                next(decode(data / source.images / entry.file_name)(0)).image,
                np.array([each.id for each in own]),
                np.array([names[each.category_id] for each in own]),
                np.hstack([corners, corners + sides]) / (size[::-1] * 2),
                np.array([not each.iscrowd for each in own]),
                outlines,
            )
