"""What a track learns from the query that it is matched to. The more doubtful or overlapped that is, the less."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from scipy.special import expit, logit

from maskstream_core.minqvis import course
from maskstream_core.minqvis.association import crowding_among
from maskstream_core.minqvis.gate import Detections
from maskstream_core.minqvis.memory import DualMemory
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.minqvis.tracks import Habits, Track

_STEP = 0.25
"""The seconds that a detection stands for, at most. `TrackerSettings.momentum` is for one such step."""
_VOTE_SECONDS = 20.0


def learned(
    tracks: Sequence[Track],
    found: Detections,
    queries: list[int],
    signs: np.ndarray,
    time: float,
    settings: TrackerSettings,
    labels: Sequence[str],
) -> list[Track]:
    """`signs` has each match's affinity and its two likenesses."""
    crowding, behind = (own[queries] for own in crowding_among(found))
    found, result = found.where(np.array(queries)), []
    is_placed = np.array([own.box is not None for own in tracks])[:, None, None, None]
    courses = course.corrected(np.array([own.course for own in tracks]), found.boxes, crowding)
    courses = np.where(is_placed, courses, course.begun(found.boxes))
    clarities = expit(found.odds) * (1 - crowding / 2) * (1 - behind / 2) * found.passed
    news = np.column_stack([found.odds, logit(found.scores.clip(max=0.9999)), signs])
    for row, own in enumerate(tracks):
        elapsed = time - own.seen
        step = max(min(elapsed, _STEP), 1e-3) if own.votes else _STEP / 2
        taught = replace(
            own,
            votes=_voted(own.votes, labels, found.classes[row] * expit(found.odds[row]) * step, elapsed),
            memory=_memory(own, found.embeddings[row], clarities[row], step, settings),
            habits=_habits(own.habits, news[row], step, settings.momentum ** (elapsed / _STEP)),
            affinity=float(signs[row, 0]),
            clarity=float(clarities[row]),
            crowding=float(crowding[row]),
            behind=float(behind[row]),
        )
        result.append(replace(taught, box=found.boxes[row], course=courses[row], drifted=None, seen=time, misses=0))
    return result


def _habits(before: Habits, news: np.ndarray, step: float, fading: float) -> Habits:
    seconds = before.seconds * fading + step
    # A first match is the first evidence of how alike its detections are.
    shares = np.where(np.array(before[1:]) == 0, 1, step / seconds)
    return Habits(seconds, *((1 - shares) * before[1:] + shares * news).tolist())


def _memory(track: Track, embedding: np.ndarray, clarity: float, step: float, settings: TrackerSettings) -> DualMemory:
    if track.memory is None:
        return DualMemory.of(embedding)
    if not settings.beyond_paper:
        return track.memory.after(embedding, settings, 1 - settings.momentum, True)
    return track.memory.after(embedding, settings, clarity * step / (track.habits.seconds + step), clarity > 0.5)


def _voted(votes: dict[str, float], labels: Sequence[str], weights: np.ndarray, elapsed: float) -> dict[str, float]:
    fading = float(np.exp(-elapsed / _VOTE_SECONDS))
    votes = {label: fading * weight for label, weight in votes.items()}
    for number in np.argsort(-weights, kind="stable")[:3].tolist():
        votes[labels[number]] = votes.get(labels[number], 0.0) + float(weights[number])
    return dict(sorted(votes.items(), key=lambda vote: -vote[1])[:5])
