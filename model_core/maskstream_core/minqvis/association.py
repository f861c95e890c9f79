"""Matching a keyframe's queries to tracks."""

from collections.abc import Sequence

import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment

from maskstream_core.geometry import overlaps
from maskstream_core.minqvis.gate import Detections, kinship
from maskstream_core.minqvis.memory import DualMemory, affinity, similarities
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.types import ObjectId, TrackKey

_UNLIKE, _FAR = -8.0, -5.0
"""Neither looks nor place counts against a match by more than these, so that strong evidence can outvote either."""
_STRANGERS = 0.4
"""The cosine between different objects of one kind, until a scene shows its own."""


class Track(msgspec.Struct, frozen=True):
    key: TrackKey
    id: ObjectId
    """`NO_ID` until the track is confirmed, so that those that come to nothing use up no id."""
    evidence: float
    """The sum of its queries' margins until it is confirmed, then their moving average."""
    votes: dict[str, float]
    """The likeliest class names, weighted. Names outlive a change of model, which positions would not."""
    memory: DualMemory | None
    """None after a change of model, until the next match."""
    box: np.ndarray | None
    """Where it was last seen, moved with the camera, in fractions of the frame. None after a scene cut."""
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
    """Returns {track: query}. `expected` is (2, tracks, 4): two guesses at each box. `classes` is (tracks, C)."""
    if not tracks or not len(found.scores):
        return {}
    similarity = similarities(found.embeddings, [track.memory for track in tracks], settings)
    if not settings.beyond_paper:
        return _assign(affinity(similarity, settings) - settings.delta)

    unseen = np.array([time - track.seen for track in tracks])
    fresh = np.array([not track.misses for track in tracks])
    placed = np.array([track.box is not None for track in tracks])
    overlap = np.maximum(*(overlaps(found.boxes, boxes) for boxes in expected)) * placed

    # The affinity is relative, and by itself would hand a departed object's id to whoever came next. So a match must
    # also be likelier than a newcomer. Each term below is roughly the log of how much likelier it makes it.
    likeness = _beyond_strangers(similarity, found, tracks, classes)
    likeness[..., [track.memory is None for track in tracks]] = settings.floor + 0.1
    looks = np.maximum(settings.scale * (likeness.mean(0) - settings.floor), _UNLIKE)
    place = np.logaddexp(*(_place(found.boxes, boxes, unseen) for boxes in expected))
    place = np.logaddexp(np.where(placed, place, -np.inf), _FAR) + 1.5 * overlap * fresh
    place = np.where(_far_from_exit(found.boxes, expected[0]) & placed, 2.5 * _FAR, place)
    kind = 2 * np.log(0.93 * kinship(found.classes, classes) + 0.07)
    confirmed = np.array([track.id > 0 for track in tracks])
    # Newcomers are rare where there is only one of a kind, and a lone dog behind a tree hardly looks like itself.
    lone = 3 * placed / np.maximum(((kinship(classes, classes) > 0.4) & confirmed).sum(1), 1)
    prior = place + kind + np.where(confirmed, lone, -1.3)
    odds = looks + prior

    weights = affinity(np.where(found.passed[:, None], likeness + prior / settings.scale, -2), settings)
    matches = _assign(np.where(found.passed[:, None] & (weights > settings.delta) & (odds > 0), odds + weights, 0))

    # What is left over, doubtful or not, may keep a track alive, but only where that track was expected.
    left = (overlap > 0.35) & (odds > 1) & (found.passed[:, None] | fresh | (unseen < 0.6))
    left[list(matches.values())] = False
    left[:, list(matches)] = False
    return matches | _assign(np.where(left, odds + found.scores[:, None], 0))


def _beyond_strangers(
    similarity: np.ndarray, found: Detections, tracks: Sequence[Track], classes: np.ndarray
) -> np.ndarray:
    """Rescale cosines so that 0 is what different objects of one kind score in this scene, and 1 is still 1.

    Small people on one lawn score 0.7 with each other, and large ones in a street 0.4.
    """

    def usual(embeddings: np.ndarray, kinds: np.ndarray, distinct: np.ndarray) -> np.ndarray:
        others = (kinship(kinds, kinds) > 0.4) & distinct & ~np.eye(len(kinds), dtype=bool)
        return (((embeddings @ embeddings.T) * others).sum(1) + 0.5 * _STRANGERS) / (others.sum(1) + 0.5)

    known = np.array([track.memory is not None and track.id > 0 for track in tracks])
    latest = [track.memory.history[-1] if track.memory else np.zeros(found.embeddings.shape[1]) for track in tracks]
    among_queries = usual(found.embeddings, found.classes, found.passed)
    among_tracks = usual(np.array(latest, np.float32), classes, known)
    baseline = np.clip((among_queries[:, None] + among_tracks) / 2, 0, 0.75)
    return (similarity - baseline) / (1 - baseline)


def _place(boxes: np.ndarray, expected: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    """The evidence of a box's place and size. It weakens, for and against, the longer a track has been unseen."""
    sizes, expected_sizes = (np.maximum(b[:, 2:] - b[:, :2], 1e-4) for b in (boxes, expected))
    offsets = ((boxes[:, :2] + boxes[:, 2:])[:, None] - (expected[:, :2] + expected[:, 2:])) / 2
    girth = np.sqrt(np.maximum(sizes.prod(1)[:, None], expected_sizes.prod(1)))
    wait = np.minimum(unseen, 5)
    spread = 0.25 + 0.7 * wait
    distance = np.linalg.norm(offsets, axis=-1) / (girth * spread)
    growth = np.log(sizes[:, None] / expected_sizes) / np.outer(1 + 0.3 * wait, (0.5, 0.25))
    # Heavy tails, because boxes jump when something covers a part.
    return 1.8 - 1.4 * np.log(spread) - 3 * np.log1p(distance**2 / 4) - 2 * np.log1p((growth**2).sum(-1) / 3)


def _far_from_exit(boxes: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """What has walked out of the frame comes back near where it left. A look-alike elsewhere is someone else."""
    centres, exits = (boxes[:, :2] + boxes[:, 2:]) / 2, (expected[:, :2] + expected[:, 2:]) / 2
    gone = (exits != exits.clip(0, 1)).any(1)
    return gone & (np.linalg.norm(centres[:, None] - exits.clip(0, 1), axis=-1) > 0.4)


def _assign(gains: np.ndarray) -> dict[int, int]:
    """Hungarian matching, keeping the pairs that gain something."""
    pairs = zip(*linear_sum_assignment(np.maximum(gains, 0), maximize=True), strict=True)
    return {int(track): int(query) for query, track in pairs if gains[query, track] > 0}
