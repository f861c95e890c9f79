"""IDF1 and HOTA, equal to TrackEval's.

TrackEval itself requires the desktop build of OpenCV, which would overwrite the headless one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_mask
from scipy.optimize import linear_sum_assignment

from maskstream_core.datasets.mot import PEDESTRIAN, Boxes

ALPHAS = np.arange(1, 20) / 20
ROUNDING = 1e-12
DISTRACTORS = (2, 7, 8, 12)
"""A person on a vehicle, a static person, a distractor, a reflection: finding one is neither right nor wrong."""
CROWD_DISTRACTORS = (*DISTRACTORS, 6)
"""MOT20 adds vehicles without a motor."""


class Overlaps(NamedTuple):
    """One frame's true and predicted ids, each numbered from 0 over the sequence, and the IoU of each pair."""

    people: np.ndarray
    tracks: np.ndarray
    iou: np.ndarray


@dataclass(frozen=True)
class Counts:
    """What one sequence adds to the measures."""

    boxes: int
    """True and predicted together."""
    identity_hits: float
    hits: np.ndarray
    """At each of `ALPHAS`."""
    association: np.ndarray
    """At each of `ALPHAS`, summed over the hits."""


def count(truth: Boxes, found: Boxes, name: str = "", min_iou: float = 0.5) -> Counts:
    """Compare one sequence. `min_iou` is the overlap that IDF1 asks of a match."""
    frames = list(overlaps(truth, found, CROWD_DISTRACTORS if name.startswith("MOT20") else DISTRACTORS))
    shape = len(np.unique(truth.ids)), len(np.unique(found.ids))
    lengths, agreement, soft_agreement = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    for people, tracks, iou in frames:
        lengths[people] += 1
        lengths[:, tracks] += 1
        pairs = np.ix_(people, tracks)
        agreement[pairs] += iou >= min_iou
        soft_agreement[pairs] += iou / np.maximum(iou.sum(0) + iou.sum(1, keepdims=True) - iou, ROUNDING)

    # HOTA matches each frame once, favouring the pairs that go together over the whole sequence.
    alignment = soft_agreement / np.maximum(lengths - soft_agreement, ROUNDING)
    hits = np.zeros((len(ALPHAS), *shape))
    for people, tracks, iou in frames:
        rows, columns = linear_sum_assignment(alignment[np.ix_(people, tracks)] * iou, maximize=True)
        hits[:, people[rows], tracks[columns]] += iou[rows, columns] >= ALPHAS[:, None] - ROUNDING
    return Counts(
        boxes=sum(len(frame.people) + len(frame.tracks) for frame in frames),
        identity_hits=agreement[linear_sum_assignment(agreement, maximize=True)].sum(),
        hits=hits.sum((1, 2)),
        association=(hits * hits / np.maximum(lengths - hits, 1)).sum((1, 2)),
    )


def tracking_scores(sequences: Sequence[Counts]) -> dict[str, float]:
    """Percentages over the sequences pooled, as MOTChallenge combines them."""
    boxes, hits = sum(each.boxes for each in sequences), np.sum([each.hits for each in sequences], 0)
    detection = hits / np.maximum(boxes - hits, 1)
    association = np.sum([each.association for each in sequences], 0) / np.maximum(hits, 1)
    scores = {
        "IDF1": 2 * sum(each.identity_hits for each in sequences) / max(boxes, 1),
        "HOTA": np.sqrt(detection * association).mean(),
        "DetA": detection.mean(),
        "AssA": association.mean(),
    }
    return {name: 100 * float(value) for name, value in scores.items()}


def overlaps(truth: Boxes, found: Boxes, distractors: Sequence[int]) -> Iterator[Overlaps]:
    people, tracks = (np.unique(side.ids, return_inverse=True)[1] for side in (truth, found))
    for frame in np.union1d(truth.frames, found.frames):
        true, predicted = np.flatnonzero(truth.frames == frame), np.flatnonzero(found.frames == frame)
        iou = coco_mask.iou(truth.boxes[true], found.boxes[predicted], [0] * len(predicted))
        iou = np.reshape(iou, (len(true), len(predicted)))
        close = iou * (iou >= 0.5 - ROUNDING)
        rows, columns = linear_sum_assignment(close, maximize=True)
        excused = columns[(close[rows, columns] > 0) & np.isin(truth.classes[true[rows]], distractors)]
        judged = np.delete(np.arange(len(predicted)), excused)
        wanted = truth.counted[true] & (truth.classes[true] == PEDESTRIAN)
        yield Overlaps(people[true[wanted]], tracks[predicted[judged]], iou[wanted][:, judged])
