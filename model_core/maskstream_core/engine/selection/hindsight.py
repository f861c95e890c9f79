"""Selection in a file: each sentence is judged over a whole chapter, from what tracking kept of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.grounding.finds import Find, Registry, extended, is_there
from maskstream_core.engine.grounding.places import Place
from maskstream_core.engine.grounding.search import Search
from maskstream_core.engine.grounding.snapshots import Snapshot
from maskstream_core.engine.grounding.track_looks import LoggedLooks
from maskstream_core.engine.selection import settings
from maskstream_core.engine.selection.answer import answers
from maskstream_core.engine.selection.pointed import Holders, lookalikes, with_holders, with_seeds
from maskstream_core.engine.selection.selection import Selection, everything, selected
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, Resumable
from maskstream_core.engine.tracking.crops import TrackCrops
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.linking import Linked
from maskstream_core.engine.tracking.tabulate import tabulate
from maskstream_core.interfaces import SELECTED, Look
from maskstream_core.language.subject import Subject
from maskstream_core.minqvis.pieces import Piece
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId, TrackKey


@dataclass(frozen=True)
class Chapter:
    keyframes: list[Keyframe]
    crops: list[TrackCrops]
    snapshots: list[Snapshot]
    pieces: list[Piece]


def is_full(keyframes: int) -> bool:
    """Whether a chapter of that many ends."""
    return keyframes >= settings.CHAPTER


class Logged:
    """A chapter, as the footage that its sentences are judged by."""

    def __init__(self, context: Context, journal: Journal, chapter: Chapter, linked: Linked) -> None:
        self._context, self._journal = context, journal
        self._looks = LoggedLooks(context, journal, chapter.crops)
        self._pieces: dict[ObjectId, list[TrackKey]] = defaultdict(list)
        for key, id in linked.ids.items():
            self._pieces[id].append(key)
        self._search = Search(context, journal, [Place(own.position, own.image) for own in chapter.snapshots])
        self.registry, self.table = Registry(linked.next_id), tabulate(chapter.keyframes, linked.ids)

    def looks(self, tracks: TrackTable, heads: bool) -> Resumable[dict[ObjectId, Look]]:
        return self._looks.of(tracks, self._pieces, heads)

    def finds(self, subject: Subject, wholes: Sequence[TrackTable]) -> Resumable[tuple[list[Find], np.ndarray]]:
        searched, finds = np.array([place.keyframe for place in self._search.places], int), list[Find]()
        for keyframe, sightings in zip(
            searched, (yield from self._search.sightings(self.table, subject, wholes)), strict=True
        ):
            finds = extended(self.table, finds, keyframe, sightings, {})
        return self.registry.named(finds, {}) if is_there(finds, len(searched)) else [], searched

    def choose(self, tracks: TrackTable, subject: Subject, odds: np.ndarray) -> Resumable[np.ndarray]:
        """After a cut, the question is asked again."""
        shots = {own.start: own for own in tracks.shots}
        choose = partial(self._in_shot, tracks, subject, odds)
        chosen = yield from self._journal.map(f"choice of {subject.text} from", dict[int, float], choose, shots)
        confidences = np.zeros(len(odds))
        for own in chosen:
            np.maximum.at(confidences, np.array(list(own), int), list(own.values()))
        return confidences

    def _in_shot(self, tracks: TrackTable, subject: Subject, odds: np.ndarray, shot: range) -> dict[int, float]:
        confidences = self._context.models.selector.choose(tracks.during(shot.start, shot.stop), subject, odds)
        return {place: own for place, own in enumerate(confidences.tolist()) if own > SELECTED}


class Chosen(NamedTuple):
    selection: Selection
    holders: Holders
    next_id: ObjectId


def select(context: Context, journal: Journal, chapter: Chapter, linked: Linked, holders: Holders) -> Resumable[Chosen]:
    logged, given = Logged(context, journal, chapter, linked), {}
    for number, subjects in context.subjects.items():
        given[number] = yield from answers(context, logged, logged.choose, subjects)
    if given or context.request.redact:
        selection = selected(context, given, logged.table)
    else:
        selection = everything(dict(zip(logged.table.ids.tolist(), logged.table.labels, strict=True)))
    selection, holders = with_holders(replace(selection, ids=linked.ids), holders, chapter.keyframes)
    selection = with_seeds(selection, holders, chapter.keyframes)
    wishes = selection.wishes + (yield from lookalikes(logged, holders))
    rejected = frozenset(logged.table.ids.tolist()).difference(selection.targets)
    return Chosen(replace(selection, rejected=rejected, wishes=wishes), holders, logged.registry.next_id)
