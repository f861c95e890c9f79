"""Matching a keyframe's queries to tracks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from maskstream_core.geometry import WHOLE, areas, at_edges, centres, overlaps, shares_in
from maskstream_core.minqvis import course
from maskstream_core.minqvis.colours import apart
from maskstream_core.minqvis.gate import Detections, kinship
from maskstream_core.minqvis.memory import similarities
from maskstream_core.minqvis.settings import NEAR_ITS_EXIT, TrackerSettings
from maskstream_core.minqvis.tracks import Track

_KIN = 0.1
_OVERLAP = 0.3
"""A query and a track that agree less than this in class, and overlap less than this, are not compared."""
STRANGER = 0.5
"""Nor are a missed track and a query whose every cosine is lower. Real walkers' colours score 0.83 after 2 s."""


class Forecast(NamedTuple):
    """T tracks, as they should be now."""

    tracks: Sequence[Track]
    classes: np.ndarray
    """(T, C)"""
    courses: np.ndarray
    boxes: np.ndarray
    """(4, T, 4): each box if it stood still, by flow, and by each filter."""
    time: float
    elapsed: float
    """Since the last keyframe."""
    swing: float
    """How far the camera has moved in that time, as a share of the frame."""


class Pairs(NamedTuple):
    """The queries and tracks that may be one object."""

    possible: np.ndarray
    """(N, T)"""
    rows: np.ndarray
    """What the scorer is told of each possible pair."""
    is_gone: np.ndarray
    """(T,) whether a track should be out of the frame by now, and has been missed."""
    likeness: np.ndarray
    """(2, N, T) with the momentum: of the embeddings, and of the colours."""


def crowding(boxes: np.ndarray, found: Detections, is_other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much of each box some object overlaps, and one that stands in front: lower in the frame."""
    shares = shares_in(boxes, found.boxes) * is_other * expit(found.odds)
    return shares.max(1, initial=0), (shares * (found.boxes[:, 3] > boxes[:, 3:])).max(1, initial=0)


def crowding_among(found: Detections) -> tuple[np.ndarray, np.ndarray]:
    """A table does not hide a cup, so only those of a kind count."""
    return crowding(found.boxes, found, kinship(found.classes, found.classes) * (1 - np.eye(len(found.boxes))))


def pairs(found: Detections, forecast: Forecast, settings: TrackerSettings) -> Pairs:
    tracks, kin = forecast.tracks, kinship(found.classes, forecast.classes)
    placed = np.array([own.box is not None for own in tracks])
    overlap = np.array([overlaps(found.boxes, boxes) for boxes in forecast.boxes]) * placed
    possible = (kin > _KIN) | (overlap.max(0) > _OVERLAP)
    # A camera that follows an object keeps it where it was.
    exits = centres(np.array([forecast.boxes[0], [WHOLE if own.box is None else own.box for own in tracks]]))
    from_exit = np.linalg.norm(centres(found.boxes)[:, None, None] - exits, axis=-1).min(1)
    has_left = (np.abs(centres(forecast.boxes[2:]) - 0.5) > 0.5).any((0, 2)) & placed
    possible &= (from_exit < NEAR_ITS_EXIT) | ~has_left
    memories = [own.memory for own in tracks]
    cosines = np.array([similarities(found.embeddings, memories, settings, part) for part in (0, 1)])
    possible &= (cosines.max((0, 1)) > STRANGER) | np.array([not (own.misses and own.memory) for own in tracks])
    (query, track), looks = np.nonzero(possible), likeness(cosines)

    # Looks tell little where several look alike, and place little where several are near.
    rivals = [_leads(own * possible, axis) for own in (*looks.mean(1), overlap.max(0)) for axis in (0, 1)]
    usual = np.array([(own.habits.likeness, own.habits.colours) for own in tracks]).T[:, None]
    table = [*overlap, *looks.reshape(-1, *kin.shape), *(looks[:, 0] - usual), *rivals, kin]
    where = _of_places(found.boxes[query], forecast, track) * placed[track, None]
    rows = [
        np.array(table)[:, query, track].T,
        where,
        _of_queries(found)[query],
        _of_tracks(found, forecast, kin)[track],
    ]
    return Pairs(
        possible, np.hstack(rows, dtype=np.float32), has_left & [own.misses > 0 for own in tracks], looks[:, 0]
    )


def affinities(odds: np.ndarray) -> np.ndarray:
    """The paper's mean of a softmax over tracks and one over queries, each with a further choice: no match."""
    raised = np.exp(odds.clip(max=50))
    return np.mean([raised / (1 + raised.sum(axis, keepdims=True)) for axis in (0, 1)], 0)


def assign(gains: np.ndarray) -> dict[int, int]:
    """Hungarian matching on (queries, tracks), keeping the pairs that gain something. Returns {track: query}."""
    chosen = zip(*linear_sum_assignment(np.maximum(gains, 0), maximize=True), strict=True)
    return {int(track): int(query) for query, track in chosen if gains[query, track] > 0}


def likeness(cosines: np.ndarray) -> np.ndarray:
    """A background that all share raises every cosine. On this scale it adds the same to each, and leads stay."""
    return -np.log(1.01 - cosines.clip(0, 1))


def _leads(values: np.ndarray, axis: int) -> np.ndarray:
    """Each value less the best other one along an axis, or less 0."""
    padded = np.concatenate([values, np.zeros_like(values.take([0], axis))], axis)
    second, first = np.split(np.sort(padded, axis).take([-2, -1], axis), 2, axis)
    return values - np.where(values == first, second, first)


def _of_places(boxes: np.ndarray, forecast: Forecast, track: np.ndarray) -> np.ndarray:
    expected, courses = forecast.boxes[:, track], forecast.courses[track]
    sizes, expected_sizes = ((own[..., 2:] - own[..., :2]).clip(1e-4) for own in (boxes, expected))
    scales, offsets = np.maximum(sizes, expected_sizes), centres(boxes) - centres(expected)
    apart_by = np.linalg.norm(offsets, axis=-1) / np.sqrt(scales.prod(-1))
    edges = np.abs(boxes - expected[2:]) / np.tile(scales[2:], 2)
    heading = course.velocities(courses)[:, 1]
    step = offsets[0] / np.sqrt(scales[0].prod(-1, keepdims=True))
    features = [
        *np.log(0.05 + np.abs(offsets / scales)).transpose(0, 2, 1).reshape(8, -1),
        *np.log(0.3 + apart_by[2:] / course.doubts(courses).T),
        *np.log(sizes / expected_sizes[[0, 3]]).transpose(0, 2, 1).reshape(4, -1),
        *np.abs(np.log(sizes / expected_sizes[3])).T,
        # When something covers one side of an object, the other edge tells the truth.
        *np.log(0.03 + np.minimum(edges[..., :2], edges[..., 2:])).transpose(0, 2, 1).reshape(4, -1),
        *np.log(0.03 + edges[1, :, 1::2]).T,
        np.log(0.02 + np.linalg.norm(offsets[0], axis=-1)),
        (heading * step).sum(-1) / ((np.linalg.norm(heading, axis=-1) + 0.3) * (np.linalg.norm(step, axis=-1) + 0.1)),
    ]
    return np.column_stack(features)


def _of_queries(found: Detections) -> np.ndarray:
    others = (kinship(found.classes, found.classes) > 0.4) * expit(found.odds) * (1 - np.eye(len(found.odds)))
    strangers = [(likeness(own @ own.T) * others).sum(1) / (others.sum(1) + 0.1) for own in apart(found.embeddings)]
    size, edges = np.log(areas(found.boxes)), at_edges(found.boxes)
    return np.column_stack(
        [
            found.odds,
            size,
            edges[:, ::2].any(1),
            edges[:, 1::2].any(1),
            *crowding_among(found),
            *strangers,
            np.log1p(others.sum(1)),
        ]
    )


def _of_tracks(found: Detections, forecast: Forecast, kin: np.ndarray) -> np.ndarray:
    tracks, (still, _, agile, steady) = forecast.tracks, forecast.boxes
    own = np.array(
        [
            (
                np.log(0.02 + forecast.time - each.seen),
                np.log(0.1 + each.seen - each.born),
                np.log(0.05 + each.habits.seconds),
                not each.misses,
                each.box is None,
                each.memory is None,
                bool(each.id),
                each.belief,
                each.habits.affinity,
                each.crowding,
                each.behind,
            )
            for each in tracks
        ]
    )
    is_known = np.array([bool(each.id) for each in tracks])
    features = [
        *np.log(0.1 + np.linalg.norm(course.velocities(forecast.courses), axis=-1)).T,
        np.log(course.doubts(forecast.courses)[:, 1]),
        at_edges(still).any(1),
        *(shares_in(boxes, WHOLE[None])[:, 0] for boxes in (agile, steady)),
        *crowding(steady, found, kin.T),
        np.log1p(((kinship(forecast.classes, forecast.classes) > 0.4) & is_known).sum(1)),
        np.full(len(tracks), np.log(0.02 + forecast.elapsed)),
        np.full(len(tracks), np.log(0.003 + forecast.swing)),
    ]
    return np.column_stack([own, *features])
