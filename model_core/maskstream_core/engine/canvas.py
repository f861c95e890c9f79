"""Which part of a keyframe SAM looks at for each object."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence

import numpy as np

from maskstream_core.engine.profiles import TILE, Profile
from maskstream_core.engine.state import Sighting
from maskstream_core.geometry import WHOLE, areas, fit, grown, hull, intersections
from maskstream_core.interfaces import Cue, Outliner, Outlines, View


def prominence(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Large, sure and central objects are the ones that people ask about."""
    off_centre = np.linalg.norm((boxes[..., :2] + boxes[..., 2:]) / 2 - 0.5, axis=-1)
    return scores**2 * np.sqrt(np.minimum(areas(boxes), 0.3)) * (1 - off_centre)


class Canvas:
    """One keyframe's views, each encoded when it is first needed.

    The views follow from the sightings alone, so an object's mask is the same whatever else is selected.
    """

    def __init__(
        self, outliner: Outliner, image: np.ndarray, profile: Profile, sightings: Sequence[Sighting], closer_looks: int
    ) -> None:
        self.image, self.outliner, self.profile = image, outliner, profile
        self._views: dict[tuple[float, ...], View] = {}
        self._closer = self._plan(sightings, closer_looks)

    def prepare(self, boxes: Iterable[np.ndarray]) -> None:
        """Encode now the views in which these boxes will be outlined."""
        for box in boxes:
            self._view(tuple(self._region(box, closely=False)))

    def outlines(self, cues: Mapping[int, Cue], closely: Container[int] = ()) -> dict[int, Outlines]:
        """A cue in no planned view gets the whole frame. One in `closely` gets its own, unless one is nearly so."""
        groups = defaultdict(list)
        for number, cue in cues.items():
            groups[tuple(self._region(cue.region, number in closely))].append(number)
        answers: dict[int, Outlines] = {}
        for region, numbers in groups.items():
            answers.update(zip(numbers, self._view(region)([cues[number] for number in numbers]), strict=True))
        return {number: answers[number] for number in cues}

    def _region(self, box: np.ndarray | None, closely: bool) -> np.ndarray:
        if box is None:
            return WHOLE
        own = self._around(box) if closely else WHOLE
        largest = self.profile.slack * areas(own)
        held = (region for region in self._closer if _holds(region, box[None])[0] and areas(region) < largest)
        return next(held, own)

    def _view(self, region: tuple[float, ...]) -> View:
        if region not in self._views:
            box = np.array(region)
            height, width = (box[2:] - box[:2])[::-1] * self.image.shape[:2]
            tiles = self.profile.frame_tiles if areas(box) > 0.7 else self.profile.closer_tiles
            self._views[region] = self.outliner.view(self.image, box, _size(width / height, tiles))
        return self._views[region]

    def _plan(self, sightings: Sequence[Sighting], count: int) -> list[np.ndarray]:
        """Regions around the most prominent objects, each with those that touch it, such as a rider's bicycle."""
        boxes = np.array([sighting.box for sighting in sightings]).reshape(-1, 4)
        boxes = boxes[np.argsort(-prominence(boxes, np.array([s.score for s in sightings])), kind="stable")]
        regions: list[np.ndarray] = []
        while len(boxes) and len(regions) < max(count, 1):
            group = boxes[0]
            for box in boxes[intersections(boxes, grown(boxes[:1], 0.05))[:, 0] > 0]:
                joined = hull(np.array([group, box]))
                group = joined if areas(joined) < 2.5 * areas(boxes[0]) else group
            regions.append(self._around(group))
            boxes = boxes[1:][~_holds(regions[-1], boxes[1:])]
        # One look that covers everything is both cheaper and better than the whole frame.
        return regions if count or not len(boxes) else []

    def _around(self, box: np.ndarray) -> np.ndarray:
        pixels = np.array(self.image.shape[1::-1])
        size = 1.4 * (box[2:] - box[:2]) * pixels
        size = np.minimum(np.maximum(size, max(0.6 * size.max(), 0.2 * pixels.min())) / pixels, 1)
        corner = np.clip((box[:2] + box[2:] - size) / 2, 0, 1 - size)
        return np.r_[corner, corner + size] if size.prod() <= 0.7 else WHOLE


def _holds(region: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    needed = np.clip(grown(boxes, 0.04), 0, 1)
    return (needed[:, :2] >= region[:2] - 1e-6).all(1) & (needed[:, 2:] <= region[2:] + 1e-6).all(1)


def _size(aspect: float, tiles: int) -> tuple[int, int]:
    """SAM was trained on stretched pictures and needs two tiles each way, so a view is never more oblong than that."""
    limit = tiles / 4
    return fit(float(np.clip(aspect, 1 / limit, limit)), tiles * TILE**2, TILE)
