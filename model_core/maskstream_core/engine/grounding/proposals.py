"""Masks for the things on a keyframe that no track covers: from the detector's doubts, and from a grid of points."""

from itertools import product

import numpy as np

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.prompting.candidates import best_for_boxes
from maskstream_core.engine.prompting.views import Views
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.tracking.keyframe import Keyframe, boxes_of
from maskstream_core.geometry import areas, at_edges, overlaps, prominence
from maskstream_core.interfaces import MaskPrompt
from maskstream_core.mask_batch import MaskBatch


def propose(context: Context, image: np.ndarray, keyframe: Keyframe) -> MaskBatch[int]:
    """The profile's few that are most like objects, the best first, numbered from 0."""
    views = Views(context, image)
    doubted = _from_doubts(views, keyframe)
    pointed, trust = _from_grid(views, first_id=max(doubted.ids, default=0) + 1)
    masks = doubted | pointed
    merits = _objectness(masks, np.r_[np.full(len(doubted), settings.LEFTOVER_TRUST), trust])
    tracked = boxes_of(detection for detection in keyframe.detections if detection.id)
    merits[(overlaps(masks.bounds, tracked) > settings.TRACKED_IOU).any(1)] = 0

    kept: list[int] = []
    for row in np.argsort(-merits, kind="stable")[: np.count_nonzero(merits > 0)].tolist():
        if (
            len(kept) < context.profile.proposals
            and (masks.at([row]).iou_table(masks.at(kept)) < settings.REPEAT_IOU).all()
        ):
            kept.append(row)
    return masks.at(kept).renamed(range(len(kept)))


def _from_doubts(views: Views, keyframe: Keyframe) -> MaskBatch[int]:
    boxes = dict(enumerate([*(own.box for own in keyframe.detections if not own.id), *keyframe.leftovers]))
    return best_for_boxes(views.predict({number: MaskPrompt(box) for number, box in boxes.items()}), boxes).masks


def _from_grid(views: Views, first_id: int) -> tuple[MaskBatch[int], list[float]]:
    """Every good candidate of every point, trusted as far as SAM is sure of it and its edge is sharp."""
    points = product(np.linspace(*settings.GRID_ROWS), np.linspace(*settings.GRID_COLUMNS))
    predictions = views.predict({number: MaskPrompt(points=((x, y, True),)) for number, (y, x) in enumerate(points)})
    windows, fields, trust = list[np.ndarray](), list[np.ndarray](), dict[int, float]()
    for prediction in predictions.values():
        for logits, quality in zip(prediction.logits, prediction.quality, strict=True):
            if quality > settings.PROPOSAL_QUALITY:
                inner, outer = (np.count_nonzero(logits > sign * settings.STABILITY_LOGIT) for sign in (1, -1))
                trust[first_id + len(fields)] = quality * inner / max(outer, 1)
                windows.append(prediction.window)
                fields.append(logits)
    masks = MaskBatch.cropped(trust, windows, fields)
    return masks, [trust[id] for id in masks.ids]


def _objectness(masks: MaskBatch[int], trust: np.ndarray) -> np.ndarray:
    edges, sizes = at_edges(masks.bounds).sum(1), masks.areas
    merits = prominence(masks.bounds, trust) * settings.EDGE_PENALTY**edges * np.sqrt(sizes / areas(masks.bounds))
    return merits * ((sizes > settings.LEAST_AREA) & (edges <= settings.MOST_EDGES))
