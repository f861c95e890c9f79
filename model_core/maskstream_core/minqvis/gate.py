"""The gate: which of a frame's queries are objects."""

from collections.abc import Collection
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit, logit

from maskstream_core.geometry import areas, at_edges, distinct, overlaps, shares_in
from maskstream_core.interfaces import Queries
from maskstream_core.minqvis.scorers import Scorer
from maskstream_core.minqvis.settings import TrackerSettings

_FAINTEST = 0.3
"""The scorer is not asked about a query whose foreground probability is lower."""
_REPEAT_IOU = 0.85
_HOPELESS = -4.0
"""A query with lower odds than these does not even keep a track alive."""


@dataclass(frozen=True)
class Detections:
    """N queries, the most probable first."""

    queries: np.ndarray
    """(N,) their places among the frame's queries."""
    scores: np.ndarray
    """(N,) foreground probabilities, as the segmenter gives them."""
    classes: np.ndarray
    """(N, C) class probabilities, given foreground."""
    boxes: np.ndarray
    embeddings: np.ndarray
    """(N, D) unit vectors."""
    odds: np.ndarray
    """(N,) that each is an object."""
    passed: np.ndarray
    """(N,) whether each passed the gate. The others are doubtful."""

    def where(self, kept: np.ndarray) -> "Detections":
        return Detections(*(getattr(self, own.name)[kept] for own in fields(self)))


def gate(queries: Queries, settings: TrackerSettings, scorer: Scorer, wanted: Collection[int] = ()) -> Detections:
    """Keep queries with `p_fg > gamma`, and the doubtful ones below it. Classes not `wanted` count as background."""
    if not settings.beyond_paper:
        return _above(queries, settings.gamma, wanted)
    found, rows = candidates(queries, wanted)
    odds = scorer(rows)
    return Detections(**vars(found) | {"odds": odds, "passed": expit(odds) > settings.gamma}).where(odds > _HOPELESS)


def candidates(queries: Queries, wanted: Collection[int]) -> tuple[Detections, np.ndarray]:
    """The queries that the scorer judges, and what it is told of each.

    A detector that was not trained with the gate loss is overconfident: about small things, parts, groups and repeats.
    """
    every = _above(queries, _FAINTEST, wanted)
    boxes, scores, count = every.boxes, every.scores, len(every.scores)
    kin, overlap, inside = kinship(every.classes, every.classes), overlaps(boxes, boxes), shares_in(boxes, boxes)
    is_surer, others = np.tri(count, k=-1), (1 - np.eye(count)) * kin
    sure = scores**4
    features = [
        every.odds,
        every.classes.max(1, initial=0),
        *np.log(boxes[:, 2:] - boxes[:, :2]).T,
        at_edges(boxes).sum(1),
        np.where(kin > 0.4, every.odds, -9).max(1, initial=-9) - every.odds,
        np.log1p(others @ sure),
        np.log1p(others @ (1 - sure)),
        *((own * is_surer * kin).max(1, initial=0) for own in (overlap, inside, inside.T)),
        *((own * is_surer * (1 - kin)).max(1, initial=0) for own in (overlap, inside)),
        *(np.log1p((own**2 * others) @ scores) for own in (overlap, inside, inside.T)),
        (overlap * others * is_surer.T * sure).max(1, initial=0),
        ((overlap > 0.4) * is_surer * kin * (every.odds - every.odds[:, None])).max(1, initial=0),
    ]
    kept = np.array(distinct(boxes, _REPEAT_IOU), int)
    return every.where(kept), np.column_stack(features)[kept]


def _above(queries: Queries, least: float, wanted: Collection[int]) -> Detections:
    probabilities = softmax(queries.logits, -1)[:, :-1]
    if wanted:
        probabilities = probabilities * np.isin(np.arange(probabilities.shape[1]), list(wanted))
    scores = probabilities.sum(1)
    kept = np.argsort(-scores, kind="stable")
    kept = kept[(scores[kept] > least) & (areas(queries.boxes[kept]) > 0)]
    scores, classes = scores[kept], probabilities[kept] / scores[kept, None]
    embeddings, odds = unit(queries.embeddings[kept].astype(np.float32)), logit(scores.clip(max=0.9999))
    return Detections(kept, scores, classes, queries.boxes[kept], embeddings, odds, np.ones(len(kept), bool))


def kinship(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """How far each class distribution in `a` agrees with each in `b`, from 0 to 1."""
    return np.sqrt(a) @ np.sqrt(b).T


def softmax(values: np.ndarray, axis: int) -> np.ndarray:
    raised = np.exp(values - values.max(axis, keepdims=True))
    return raised / raised.sum(axis, keepdims=True)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
