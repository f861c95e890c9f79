"""What a subject may mean: all that is of its kind, and whose details the pixels do not contradict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Protocol

import numpy as np

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.grounding.finds import Find, with_finds
from maskstream_core.engine.grounding.track_looks import with_looks
from maskstream_core.engine.grounding.weighing import weigh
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
    beliefs: np.ndarray
    """As `Weighed` has them, for all of those."""
    finds: dict[ObjectId, Find] = field(default_factory=dict)
    failed: str = ""
    """If none passed, the words that the best did not fit."""

    def __bool__(self) -> bool:
        return bool(np.isfinite(self.odds).any())


def ground(context: Context, footage: Footage, subject: Subject, wholes: Sequence[TrackTable]) -> Resumable[Candidates]:
    """The tracks of the subject's class. Unless one of them settles it, also what a search finds."""
    table = footage.table.favouring(subject.classes)
    tracks = table.only(np.isin(table.labels, list(subject.classes)))
    hides_all = context.request.redact and subject.several and bool(subject.classes)
    looks = {} if hides_all and not subject.details else (yield from footage.looks(tracks, subject.needs_head))
    kinds = _confirmed(context, tracks, looks)
    is_a_crowd = subject.several and max(kinds.values(), default=0) > settings.CROWD_ODDS
    if not hides_all:
        kinds = {id: own for id, own in kinds.items() if own > (-settings.CROWD_ODDS if is_a_crowd else 0)}
    of_class = _checked(context, table, subject, kinds, looks, {})
    is_tracked = subject.anything or hides_all or bool(subject.classes and context.request.labels)
    if is_tracked or of_class.beliefs.max(initial=0) > (0 if subject.several else settings.SETTLED):
        return of_class

    found, searched = yield from footage.finds(subject, wholes)
    finds = {own.id: own for own in found if own.id not in kinds}
    looks |= {id: look for id, own in finds.items() if (look := own.look)}
    # The detector knows the subject's class too, so it counts that it has called a find something else.
    others = table.only(np.isin(table.ids, list(finds)) & ~np.isin(table.ids, tracks.ids) & bool(subject.classes))
    against = {id: max(own, 0) for id, own in _confirmed(context, others, looks).items()}
    least = settings.ENOUGH_TO_HIDE if context.request.redact else 0
    kinds |= {id: odds for id, own in finds.items() if (odds := own.odds - against.get(id, 0)) > least}
    return _checked(context, with_finds(table, finds.values(), subject.noun, searched), subject, kinds, looks, finds)


def _confirmed(context: Context, tracks: TrackTable, looks: dict[ObjectId, Look]) -> dict[ObjectId, float]:
    """The odds that each track is of the class that it has been given."""
    ids = tracks.ids.tolist()
    scores = np.bincount(tracks.track, tracks.scores, len(ids)) / np.maximum(tracks.counts, 1)
    odds = context.models.grounder.confirm(tracks.labels, scores, [looks.get(id) for id in ids])
    return dict(zip(ids, odds.tolist(), strict=True))


def _checked(
    context: Context,
    table: TrackTable,
    subject: Subject,
    kinds: dict[ObjectId, float],
    looks: dict[ObjectId, Look],
    finds: dict[ObjectId, Find],
) -> Candidates:
    """`kinds` are the odds that some of the table's tracks are what the noun names."""
    table = with_looks(table, looks, context.models.appearance.width)
    odds, beliefs = np.full(len(table.ids), -np.inf), np.zeros(len(table.ids))
    # One that there was no time to look at may well fit. That is a reason to hide it, but not to return it.
    needs_a_look = subject.details and not (context.request.redact and subject.several)
    rows = {row: id for row, id in enumerate(table.ids.tolist()) if id in kinds and (id in looks or not needs_a_look)}
    if not rows:
        return Candidates(table, odds, beliefs, failed=subject.noun)
    odds[list(rows)], beliefs[list(rows)], shortfalls = weigh(
        np.array([kinds[id] for id in rows.values()]),
        np.array([id in finds for id in rows.values()]),
        context.models.grounder.check(subject, [looks.get(id) for id in rows.values()]),
        np.array([detail.is_firm for detail in subject.details], bool),
        several=subject.several,
        has_cues=bool(subject.cues),
    )
    failed = compress(subject.details, shortfalls[shortfalls.sum(1).argmin()])
    words = dict.fromkeys(f"not {own.words}" if own.lacked else own.words for own in failed)
    return Candidates(table, odds, beliefs, finds, ", ".join(words))
