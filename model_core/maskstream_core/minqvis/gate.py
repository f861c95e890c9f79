"""The gate: which of a frame's queries are objects."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from maskstream_core.geometry import areas, intersections, overlaps
from maskstream_core.interfaces import Queries
from maskstream_core.minqvis.settings import TrackerSettings

_SUREST = 3.0


@dataclass(frozen=True)
class Detections:
    """N queries, the most probable first."""

    queries: np.ndarray
    """(N,) their places among the frame's queries."""
    scores: np.ndarray
    """(N,) foreground probabilities."""
    classes: np.ndarray
    """(N, C) class probabilities, given foreground."""
    boxes: np.ndarray
    embeddings: np.ndarray
    """(N, D) unit vectors."""
    passed: np.ndarray
    """(N,) whether each passed the gate. The others are doubtful."""
    margins: np.ndarray
    """(N,) log-odds above what it takes to believe in a new object."""


def gate(queries: Queries, settings: TrackerSettings, wanted: Collection[int] = ()) -> Detections:
    """Keep queries with `p_fg > gamma`, and the doubtful ones below it. Classes not `wanted` count as background."""
    probabilities = softmax(queries.logits, -1)[:, :-1]
    if wanted:
        probabilities = probabilities * np.isin(np.arange(probabilities.shape[1]), list(wanted))
    scores = probabilities.sum(1)
    least = min(settings.doubt, settings.gamma) if settings.beyond_paper else settings.gamma
    kept = np.argsort(-scores, kind="stable")
    kept = kept[(scores[kept] > least) & (areas(queries.boxes[kept]) > 0)]
    classes = probabilities[kept] / scores[kept, None]
    passed = scores[kept] > settings.gamma
    margins = np.full(len(kept), _SUREST)
    if settings.beyond_paper:
        distinct, whole = _suppress(queries.boxes[kept], scores[kept], classes)
        kept, classes = kept[distinct], classes[distinct]
        margins = _margins(queries.boxes[kept], scores[kept], classes, settings)
        passed = (passed & whole)[distinct] & (margins > -settings.slack)
    embeddings = unit(queries.embeddings[kept])
    return Detections(kept, scores[kept], classes, queries.boxes[kept], embeddings, passed, margins)


def _margins(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """A detector that was not trained with the gate loss is overconfident, most of all about small things and about
    classes that it knows well: it gives 0.9 to a traffic cone as a person, and 0.7 to a real but unusual cart.
    So the bar rises with the best score of the same kind in the frame, and falls with size."""
    odds = logit(np.minimum(scores, 0.9999))
    best = np.where(kinship(classes, classes) > 0.4, odds, -np.inf).max(1, initial=-np.inf)
    girth = np.sqrt(areas(boxes))
    lowest = np.interp(girth, (0.05, 0.2), (2.2, logit(settings.gamma)))
    highest = np.interp(girth, (0.2, 0.45), (logit(settings.belief), 2.0))
    return np.minimum(odds - np.clip(best - 2, lowest, np.maximum(highest, lowest)), _SUREST)


def _suppress(boxes: np.ndarray, scores: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which queries repeat no likelier one, and which are neither a part of one nor a group of several."""
    alike = kinship(classes, classes) > 0.4
    overlap, inside = overlaps(boxes, boxes), intersections(boxes, boxes) / areas(boxes)[:, None]
    distinct, whole = np.zeros(len(boxes), bool), np.ones(len(boxes), bool)
    for query in range(len(boxes)):
        kin = distinct & alike[query]
        # Two sure queries may well be two objects, one behind the other.
        sure = scores[query] > 0.95
        part = (inside[query, kin] > 0.85).any() and not sure
        group = (inside[kin, query] > 0.85).sum() >= (2 if sure else 1) and scores[query] < 0.98
        whole[query] = not part and not group
        repeats = (overlap[query, kin] > (0.75 if sure else 0.55)).any() or (overlap[query, distinct] > 0.85).any()
        distinct[query] = not repeats
    return distinct, whole


def kinship(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """How far each class distribution in `a` agrees with each in `b`, from 0 to 1."""
    return np.sqrt(a) @ np.sqrt(b).T


def softmax(values: np.ndarray, axis: int) -> np.ndarray:
    raised = np.exp(values - values.max(axis, keepdims=True))
    return raised / raised.sum(axis, keepdims=True)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
