"""From a subject to the objects that it means: grounding says what may be meant, and the selector which."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from maskstream_core.engine.grounding.candidates import Candidates, Footage, ground
from maskstream_core.engine.grounding.finds import Find
from maskstream_core.engine.selection import settings
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Resumable
from maskstream_core.language.subject import Subject
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId

Choose = Callable[[TrackTable, Subject, np.ndarray], Resumable[np.ndarray]]
"""As `Selector.choose`, but with 0 for a track that is not selected."""


@dataclass(frozen=True)
class Answer:
    subject: Subject
    table: TrackTable
    """The objects that are meant, and no others."""
    confidences: dict[ObjectId, float] = field(default_factory=dict)
    finds: dict[ObjectId, Find] = field(default_factory=dict)
    """Those of them that a search found."""
    failed: str = ""
    """If there are none, the words that nothing fitted."""
    excepted: frozenset[ObjectId] = frozenset()


def answer(context: Context, footage: Footage, choose: Choose, subject: Subject) -> Resumable[Answer]:
    wholes = yield from answers(context, footage, choose, subject.whole)
    if wholes and not any(own.confidences for own in wholes):
        return Answer(subject, wholes[0].table, failed=wholes[0].failed)
    candidates = yield from ground(context, footage, subject, [own.table for own in wholes])
    table, confidences = candidates.table, candidates.beliefs
    if candidates and (subject.cues or not subject.several):
        confidences = confidences * (yield from _chosen(choose, candidates, subject))
    failed, excepted = candidates.failed or subject.which, set[ObjectId]()

    if confidences.any() and subject.excepted:
        # For a blur, a doubt that hides something must not spare it.
        least = settings.SURE_ENOUGH_TO_SPARE if context.request.redact else 0
        strict = replace(context, request=replace(context.request, redact=False))
        others = yield from answers(strict, footage, choose, subject.excepted)
        excepted = {id for own in others for id, confidence in own.confidences.items() if confidence > least}
        excepted |= {id for id, find in candidates.finds.items() if find.whole in excepted}
        confidences, failed = confidences * ~np.isin(table.ids, list(excepted)), "except"
    meant = {id: own for id, own in zip(table.ids.tolist(), confidences.tolist(), strict=True) if own}
    finds = {id: own for id, own in candidates.finds.items() if id in meant}
    return Answer(subject, table.only(confidences > 0), meant, finds, "" if meant else failed, frozenset(excepted))


def answers(context: Context, footage: Footage, choose: Choose, subjects: Sequence[Subject]) -> Resumable[list[Answer]]:
    result = []
    for subject in subjects:
        result.append((yield from answer(context, footage, choose, subject)))
    return result


def _chosen(choose: Choose, candidates: Candidates, subject: Subject) -> Resumable[np.ndarray]:
    """The selector sees only what passed and the landmarks, so it cannot bring back what failed."""
    shown = np.isfinite(candidates.odds) | np.isin(candidates.table.labels, list(subject.landmark_classes))
    confidences = np.zeros(len(shown))
    confidences[shown] = yield from choose(candidates.table.only(shown), subject, candidates.odds[shown])
    return confidences if subject.several else one_at_a_time(candidates.table, confidences)


def one_at_a_time(table: TrackTable, confidences: np.ndarray) -> np.ndarray:
    """A single subject may be several tracks, in several shots or as pieces of one that broke, but not side by side."""
    taken, kept = np.zeros(len(table.times), bool), np.zeros(len(confidences))
    for track in np.argsort(-confidences, kind="stable")[: np.count_nonzero(confidences)]:
        keyframes = table.keyframe[table.track == track]
        if taken[keyframes].mean() < settings.SIDE_BY_SIDE:
            taken[keyframes], kept[track] = True, confidences[track]
    return kept
