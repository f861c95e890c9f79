"""Matching a keyframe's queries to tracks."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment

from maskstream_core.geometry import overlaps
from maskstream_core.minqvis.gate import Detections, kinship
from maskstream_core.minqvis.memory import DualMemory, affinity, similarities
from maskstream_core.minqvis.settings import TrackerSettings


class Track(msgspec.Struct, frozen=True):
    serial: int
    """Tells tracks apart from birth, so that those that come to nothing use up no id."""
    id: int
    """0 until the track is confirmed."""
    evidence: float
    votes: dict[str, float]
    """The likeliest class names, weighted. Names outlive a change of model, which positions would not."""
    memory: DualMemory | None
    """None after a change of model, until the next match."""
    box: np.ndarray | None
    """Where it is thought to be, in fractions of the frame. None when a scene cut has come between."""
    velocity: np.ndarray
    """Frame widths and heights a second, without the camera's movement."""
    seen: float
    """The time of its last match."""
    misses: int = 0
    """Keyframes since then."""

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)


def associate(
    found: Detections,
    tracks: Sequence[Track],
    expected: np.ndarray,
    classes: np.ndarray,
    time: float,
    settings: TrackerSettings,
) -> dict[int, int]:
    """Returns {track: query}. `expected` is (2, tracks, 4): boxes by velocity and by flow. `classes` is (tracks, C)."""
    if not tracks or not len(found.scores):
        return {}
    similarity = similarities(found.embeddings, [track.memory for track in tracks], settings)
    if not settings.beyond_paper:
        return _assign(affinity(similarity, settings) - settings.delta)

    unseen = np.array([time - track.seen for track in tracks])
    hidden = np.array([track.misses > 0 for track in tracks]) & (unseen > 0.6)
    placed = np.array([track.box is not None for track in tracks])
    similarity[..., [track.memory is None for track in tracks]] = settings.return_floor
    cosine = similarity.mean(0)
    overlap = np.maximum(*(overlaps(found.boxes, boxes) for boxes in expected)) * placed
    nearness = np.maximum(*(_nearness(found.boxes, boxes, unseen) for boxes in expected)) * placed
    kin = kinship(found.classes, classes)

    # The affinity is relative, so by itself it would hand a departed object's id to any newcomer. The less its
    # place vouches for a match, the more its looks must.
    floor = np.where(hidden, settings.return_floor - 0.08 * overlap, settings.floor + 0.25 * (0.5 - overlap))
    floor = np.where(nearness > 0.05, floor, settings.cut_floor)
    allowed = (cosine > floor) & ((kin > 0.15) | ((overlap > 0.6) & (cosine > settings.return_floor)))

    prior = 0.15 * overlap + 0.15 * nearness + 0.05 * kin + 0.03 * np.array([track.id > 0 for track in tracks])
    candidates = allowed & found.passed[:, None]
    weights = affinity(np.where(candidates, similarity + prior, -1), settings)
    matches = _assign(
        np.where(candidates & (weights > settings.delta), cosine + prior - settings.floor + 0.05 * weights, 0)
    )

    # What is left over may keep a track alive, but only where that track was expected.
    candidates = allowed & (overlap > 0.35) & (found.passed[:, None] | ~hidden)
    candidates[list(matches.values())] = False
    candidates[:, list(matches)] = False
    return matches | _assign(np.where(candidates, cosine + prior + 0.1 * found.scores[:, None], 0))


def _nearness(boxes: np.ndarray, expected: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """From 1, at the expected place and size, towards 0. It falls more slowly the longer a track has been unseen."""
    sizes, expected_sizes = (np.maximum(b[:, 2:] - b[:, :2], 1e-4) for b in (boxes, expected))
    offsets = ((boxes[:, :2] + boxes[:, 2:])[:, None] - (expected[:, :2] + expected[:, 2:])) / 2
    girth = np.sqrt(np.maximum(sizes.prod(1)[:, None], expected_sizes.prod(1)))
    distance = np.linalg.norm(offsets, axis=-1) / (girth * (0.35 + 0.9 * np.minimum(unseen, 4)))
    growth = np.log(sizes[:, None] / expected_sizes) / (
        np.array([0.7, 0.4]) * (1 + 0.3 * np.minimum(unseen, 4))[:, None]
    )
    return np.exp(-0.5 * (distance**2 + (growth**2).sum(-1)))


def _assign(gains: np.ndarray) -> dict[int, int]:
    """Hungarian matching, keeping the pairs that gain something."""
    pairs = zip(*linear_sum_assignment(np.maximum(gains, 0), maximize=True), strict=True)
    return {int(track): int(query) for query, track in pairs if gains[query, track] > 0}
