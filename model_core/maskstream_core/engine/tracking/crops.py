"""Each track's best crops, gathered while a file is tracked, so that choosing among tracks decodes nothing."""

from collections.abc import Container, Iterable, Mapping

import msgspec
import numpy as np

from maskstream_core.engine.keyframes.segments import Segment
from maskstream_core.engine.support import pictures
from maskstream_core.engine.tracking import settings
from maskstream_core.engine.tracking.keyframe import Keyframe, boxes_of
from maskstream_core.geometry import areas, cut, grown, intersections, resize
from maskstream_core.types import TrackKey


class Crop(msgspec.Struct, frozen=True, array_like=True):
    position: int
    """Which of its track's detections it shows, from 0."""
    frame: int
    clarity: float
    picture: bytes


class TrackCrops(msgspec.Struct, frozen=True, tag=True):
    """The clearest crop from each stretch of a track. As the track grows the stretches merge, so they stay few."""

    key: TrackKey
    crops: tuple[Crop, ...] = ()
    detections: int = 0

    def best(self, count: int) -> list[Crop]:
        """The clearest in each of `count` equal parts of the track."""
        return _clearest(self.crops, [crop.position * count // self.detections for crop in self.crops])


def crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """An object with a little of its surroundings, no larger than the appearance model can use."""
    pixels = cut(image, grown(box, settings.CROP_MARGIN))[0]
    return scaled_to_side(pixels) if max(pixels.shape[:2]) > settings.CROP_SIDE else pixels


def scaled_to_side(pixels: np.ndarray) -> np.ndarray:
    height, width = (max(1, round(side * settings.CROP_SIDE / max(pixels.shape[:2]))) for side in pixels.shape[:2])
    return resize(pixels, (height, width))


def gather(
    gathered: Mapping[TrackKey, TrackCrops], keyframe: Keyframe, segment: Segment, wanted: int
) -> dict[TrackKey, TrackCrops]:
    """Take in a keyframe. `wanted` is how many crops a track will be asked for; up to twice as many are held."""
    result, image, quality = dict(gathered), segment.frame.image, None if segment.is_still else settings.CROP_QUALITY
    for detection, clarity in zip(keyframe.detections, _clarity(keyframe).tolist(), strict=True):
        before = gathered.get(detection.key, TrackCrops(detection.key))
        position = before.detections
        stretch = 1 << (position // (2 * wanted)).bit_length()
        crops = before.crops
        if all(clarity > own.clarity for own in crops if own.position // stretch == position // stretch):
            crops += (Crop(position, keyframe.index, clarity, pictures.compress(crop(image, detection.box), quality)),)
        crops = tuple(_clearest(crops, [own.position // stretch for own in crops]))
        result[detection.key] = TrackCrops(detection.key, crops, position + 1)
    return result


def release(
    gathered: Mapping[TrackKey, TrackCrops], continuing: Container[TrackKey], wanted: int
) -> tuple[dict[TrackKey, TrackCrops], list[TrackCrops]]:
    """Those of the continuing tracks, and the `wanted` best of each other."""
    ended = [own for key, own in gathered.items() if key not in continuing]
    kept = {key: own for key, own in gathered.items() if key in continuing}
    return kept, [TrackCrops(own.key, tuple(own.best(wanted)), own.detections) for own in ended]


def _clarity(keyframe: Keyframe) -> np.ndarray:
    """A crop is clear when its object is large, sure, and not covered by a confirmed track."""
    boxes, sizes = boxes_of(keyframe.detections), areas(boxes_of(keyframe.detections))
    covering = np.array([bool(detection.id) for detection in keyframe.detections], bool) & ~np.eye(
        len(boxes), dtype=bool
    )
    covered = (intersections(boxes, boxes) * covering).sum(1) / np.maximum(sizes, 1e-9)
    return np.square([detection.score for detection in keyframe.detections]) * np.sqrt(sizes) / (1 + covered)


def _clearest(crops: Iterable[Crop], groups: Iterable[int]) -> list[Crop]:
    best: dict[int, Crop] = {}
    for own, group in zip(crops, groups, strict=True):
        if group not in best or own.clarity > best[group].clarity:
            best[group] = own
    return list(best.values())
