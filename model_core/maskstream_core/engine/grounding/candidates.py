"""What a subject may mean: all that is of its kind, and whose details the pixels do not contradict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from scipy.special import log_expit

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.grounding.finds import Find, with_finds
from maskstream_core.engine.grounding.track_looks import with_looks
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Resumable
from maskstream_core.interfaces import Look
from maskstream_core.language.subject import Subject
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId


class Footage(Protocol):
    """A chapter of a file, or a stream's recent past."""

    @property
    def table(self) -> TrackTable: ...

    def looks(self, tracks: TrackTable, heads: bool) -> Resumable[dict[ObjectId, Look]]:
        """Of those of some tracks that there is time to look at."""

    def finds(self, subject: Subject, wholes: Sequence[TrackTable]) -> Resumable[tuple[list[Find], np.ndarray]]:
        """What a search finds, with ids, and the keyframes that were searched."""


@dataclass(frozen=True)
class Candidates:
    table: TrackTable
    """All tracks, and the finds as further ones."""
    odds: np.ndarray
    """(N,) by which to compare them: the best's are 0, and those of one that failed are minus infinity."""
    beliefs: np.ndarray
    """(N,) the probability that each fits."""
    finds: dict[ObjectId, Find] = field(default_factory=dict)
    failed: str = ""
    """If none passed, the words that the best did not fit."""

    def __bool__(self) -> bool:
        return bool(np.isfinite(self.odds).any())


def ground(context: Context, footage: Footage, subject: Subject, wholes: Sequence[TrackTable]) -> Resumable[Candidates]:
    """The tracks of the subject's class. If none of them passes, what a search finds."""
    table, grounder = footage.table, context.models.grounder
    tracks = table.only(np.isin(table.labels, list(subject.classes)))
    looks = yield from footage.looks(tracks, subject.needs_head)
    scores = np.bincount(tracks.track, tracks.scores, len(tracks.ids)) / np.maximum(tracks.counts, 1)
    kinds = grounder.confirm(tracks.labels, scores, [looks.get(id) for id in tracks.ids.tolist()])
    of_class = _checked(context, table, subject, dict(zip(tracks.ids.tolist(), kinds.tolist(), strict=True)), looks)
    if of_class or subject.anything:
        return of_class

    finds, searched = yield from footage.finds(subject, wholes)
    judged = set(tracks.ids[kinds > 0].tolist())
    finds = [own for own in finds if own.id not in judged]
    looks = {own.id: look for own in finds if (look := own.look)}
    widened = with_finds(table, finds, subject.noun, searched)
    found = _checked(
        context, widened, subject, {own.id: own.odds for own in finds}, looks, {own.id: own for own in finds}
    )
    return found if found or not judged else of_class


def _checked(
    context: Context,
    table: TrackTable,
    subject: Subject,
    kinds: dict[ObjectId, float],
    looks: dict[ObjectId, Look],
    finds: dict[ObjectId, Find] | None = None,
) -> Candidates:
    """`kinds` are the odds that some of the table's tracks are what the noun names."""
    table = with_looks(table, looks, context.models.appearance.width)
    odds, beliefs = np.full(len(table.ids), -np.inf), np.zeros(len(table.ids))
    ids = [id for id, own in kinds.items() if own > 0 and (id in looks or not subject.details)]
    if not ids:
        return Candidates(table, odds, beliefs, failed=subject.noun)
    kind = np.array([kinds[id] for id in ids])
    evidence = context.models.grounder.check(subject, [looks.get(id) for id in ids])
    is_firm = np.array([detail.kind != "quality" for detail in subject.details], bool)

    shortfall = _bars(subject, evidence, is_firm) - evidence
    passed = (shortfall <= 0).all(1)
    if not passed.any():
        nearest = shortfall[shortfall.clip(0).sum(1).argmin()]
        words = (
            ("not " if own.lacked else "") + own.words
            for own, gap in zip(subject.details, nearest, strict=True)
            if gap > 0
        )
        return Candidates(table, odds, beliefs, failed=", ".join(dict.fromkeys(words)))
    merits = (kind if finds else kind.clip(max=settings.SURE_OF_KIND)) + evidence.sum(1)
    merits -= merits[passed].max()
    if not subject.several:
        passed &= merits > -(settings.RIVAL_LEAD_WITH_CUES if subject.cues else settings.RIVAL_LEAD)
    places = {id: place for place, id in enumerate(table.ids.tolist())}
    rows = np.array([places[id] for id in ids])[passed]
    odds[rows] = merits[passed]
    beliefs[rows] = np.exp(log_expit(kind) + log_expit(settings.DETAIL_TRUST + evidence[:, is_firm]).sum(1))[passed]
    return Candidates(table, odds, beliefs, finds or {})


def _bars(subject: Subject, evidence: np.ndarray, is_firm: np.ndarray) -> np.ndarray:
    """(details,) the least evidence for each. A quality can only put one candidate behind another."""
    lowest = np.where(is_firm, -settings.DETAIL_TRUST, -np.inf)
    return np.clip(evidence.max(0) - settings.DETAIL_LEAD, lowest, 0) if subject.several else lowest
