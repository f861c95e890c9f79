"""Which part of a keyframe SAM encodes for each object: the whole frame, or a close-up."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from maskstream_core.engine.prompting import settings
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Detection, boxes_of
from maskstream_core.geometry import WHOLE, areas, centres, fit, grown, hull, intersections, prominence
from maskstream_core.interfaces import MaskDecoder, MaskPrompt, Prediction

Region = tuple[float, ...]


class Views:
    """One keyframe's views, each encoded when it is first needed.

    The close-ups follow from the detections alone, so an object's mask is the same whatever else is chosen.
    """

    def __init__(self, context: Context, image: np.ndarray, detections: Sequence[Detection] = ()) -> None:
        self._context, self._image, profile = context, image, context.profile
        self._decoders: dict[Region, MaskDecoder] = {}
        count = profile.close_ups if context.request.expressions else profile.close_ups_without_sentences
        self._close_ups = self._plan(detections, count)

    def encode(self, boxes: Iterable[np.ndarray]) -> None:
        """Encode now the views that these boxes will need."""
        for box in boxes:
            self._decoder(self._planned(box, WHOLE) or tuple(WHOLE))

    def predict[Id: int](
        self, prompts: Mapping[Id, MaskPrompt], close_ups: Mapping[Id, Hashable] | None = None
    ) -> dict[Id, Prediction]:
        """A prompt that no planned close-up suits gets the whole frame, or a further one if it is in `close_ups`.

        Those with equal values there share a few.
        """
        by_region, close_ups = defaultdict[tuple[float, ...], list[Id]](list), close_ups or {}
        unplaced: dict[Hashable, dict[Id, np.ndarray]] = defaultdict(dict)
        for id, prompt in prompts.items():
            if (box := prompt.region) is None:
                by_region[tuple(WHOLE)].append(id)
            elif id not in close_ups:
                by_region[self._planned(box, WHOLE) or tuple(WHOLE)].append(id)
            elif region := self._planned(box, self._around(box)):
                by_region[region].append(id)
            else:
                unplaced[close_ups[id]][id] = box
        for boxes in unplaced.values():
            for region, ids in self._covering(boxes, self._context.profile.close_ups):
                by_region[region] += ids
        predictions: dict[Id, Prediction] = {}
        for region, ids in by_region.items():
            answers = self._context.in_batches(self._decoder(region), [prompts[id] for id in ids])
            predictions.update(zip(ids, answers, strict=True))
        return {id: predictions[id] for id in prompts}

    def _planned(self, box: np.ndarray, own: np.ndarray) -> Region | None:
        """One that holds the box, and is not much larger than the view that it would otherwise get."""
        largest = self._context.profile.close_up_slack * areas(own)
        return next(
            (tuple(each) for each in self._close_ups if _holds(each, box[None])[0] and areas(each) < largest), None
        )

    def _covering[Id: int](self, boxes: Mapping[Id, np.ndarray], count: int) -> list[tuple[Region, list[Id]]]:
        """At most `count` close-ups. One that is too wide for its objects is split at the largest gap between them."""
        ids, stacked = list(boxes), np.array(list(boxes.values()))
        region, usual = self._around(hull(stacked)), np.median([areas(self._around(box)) for box in stacked])
        if min(count, len(ids)) == 1 or areas(region) <= self._context.profile.close_up_slack * usual:
            return [(tuple(region), ids)]
        places = centres(stacked)[:, np.ptp(centres(stacked), axis=0).argmax()]
        order = np.argsort(places, kind="stable")
        fewer, more = sorted(np.split(order, [np.diff(places[order]).argmax() + 1]), key=len)
        first = self._covering({ids[row]: stacked[row] for row in fewer}, count // 2)
        return first + self._covering({ids[row]: stacked[row] for row in more}, count - len(first))

    def _decoder(self, region: Region) -> MaskDecoder:
        if region not in self._decoders:
            box, profile = np.array(region), self._context.profile
            height, width = (box[2:] - box[:2])[::-1] * self._image.shape[:2]
            tiles = profile.frame_tiles if areas(box) > settings.CLOSE_UP_MOST else profile.close_up_tiles
            self._decoders[region] = self._context.models.mask_model.encode(
                self._image, box, _size(width / height, tiles)
            )
            self._context.on_progress()
        return self._decoders[region]

    def _plan(self, detections: Sequence[Detection], count: int) -> list[np.ndarray]:
        """Regions around the most prominent objects, each with those that touch it, such as a rider's bicycle."""
        boxes = boxes_of(detections)
        boxes = boxes[np.argsort(-prominence(boxes, np.array([own.score for own in detections])), kind="stable")]
        regions: list[np.ndarray] = []
        while len(boxes) and len(regions) < max(count, 1):
            group = boxes[0]
            for box in boxes[intersections(boxes, grown(boxes[:1], settings.TOUCHING_MARGIN))[:, 0] > 0]:
                joined = hull(np.array([group, box]))
                group = joined if areas(joined) < settings.GROUP_GROWTH * areas(boxes[0]) else group
            regions.append(self._around(group))
            boxes = boxes[1:][~_holds(regions[-1], boxes[1:])]
        # One close-up that covers everything is both cheaper and better than the whole frame.
        return regions if count or not len(boxes) else []

    def _around(self, box: np.ndarray) -> np.ndarray:
        pixels = np.array(self._image.shape[1::-1])
        size = settings.CLOSE_UP_SCALE * (box[2:] - box[:2]) * pixels
        least = max(settings.CLOSE_UP_ASPECT * size.max(), settings.CLOSE_UP_LEAST * pixels.min())
        size = np.minimum(np.maximum(size, least) / pixels, 1)
        corner = np.clip((box[:2] + box[2:] - size) / 2, 0, 1 - size)
        return np.r_[corner, corner + size] if size.prod() <= settings.CLOSE_UP_MOST else WHOLE


def _holds(region: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    needed = np.clip(grown(boxes, settings.CLOSE_UP_MARGIN), 0, 1)
    return (needed[:, :2] >= region[:2] - 1e-6).all(1) & (needed[:, 2:] <= region[2:] + 1e-6).all(1)


def _size(aspect: float, tiles: int) -> tuple[int, int]:
    """SAM was trained on stretched pictures and needs two tiles each way, so a view is never more oblong than that."""
    limit = tiles / 4
    return fit(float(np.clip(aspect, 1 / limit, limit)), tiles * settings.TILE**2, settings.TILE)
