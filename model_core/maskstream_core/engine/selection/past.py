"""One sentence on a stream: what it remembers, and when it searches."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.grounding.finds import Find, Registry, extended, is_there
from maskstream_core.engine.grounding.search import Search
from maskstream_core.engine.grounding.track_looks import RunningLook
from maskstream_core.engine.selection import settings
from maskstream_core.engine.selection.answer import Answer
from maskstream_core.engine.selection.selection import Target, targets_of
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Resumable
from maskstream_core.interfaces import SELECTED, Look, SelectorMemory
from maskstream_core.language.subject import Subject
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId


class Pursuit(msgspec.Struct, frozen=True):
    """What is remembered of one subject."""

    memory: SelectorMemory = {}
    chosen: frozenset[ObjectId] = frozenset()
    """By the selector, the last time that it was asked."""
    finds: tuple[Find, ...] = ()


class Judgement(msgspec.Struct, frozen=True):
    """A sentence's own state."""

    targets: tuple[dict[ObjectId, Target], ...] = ()
    """For each of its subjects."""
    pursuits: dict[str, Pursuit] = {}
    """By a subject's text."""
    next_search: float = 0.0
    fruitless: int = 0
    """How many searches in a row have found nothing."""


class Past:
    """The footage that one sentence is judged by."""

    def __init__(
        self,
        context: Context,
        before: Judgement,
        table: TrackTable,
        looks: Mapping[ObjectId, RunningLook],
        search: Search,
        registry: Registry,
        visible: Mapping[ObjectId, np.ndarray],
    ) -> None:
        self._context, self._before, self._looks, self._visible = context, before, looks, visible
        self._search, self._registry, self._pursuits = search, registry, dict(before.pursuits)
        self._is_due = table.times[-1] >= before.next_search or table.cuts[-1]
        self._searched = list[Subject]()
        # The selector speaks only of what is in view, and one miss by the detector must not hand the choice to another.
        self._returned = [id for own in before.targets for id in own]
        kept = [id for id in self._returned if id in visible]
        rows = np.setdiff1d(table.last_rows[np.isin(table.ids, kept)], table.newest_rows)
        newest = np.full(len(rows), len(table.times) - 1)
        self.table = table.adding_rows(table.track[rows], newest, table.scores[rows], table.boxes[rows])

    def looks(self, tracks: TrackTable, heads: bool) -> Resumable[dict[ObjectId, Look]]:
        yield from ()
        return {id: self._looks[id].look for id in tracks.ids.tolist() if id in self._looks}

    def finds(self, subject: Subject, wholes: Sequence[TrackTable]) -> Resumable[tuple[list[Find], np.ndarray]]:
        table, pursuit = self.table, self._pursuits.get(subject.text, Pursuit())
        finds, now = [own for find in pursuit.finds if (own := self._remembered(find))], int(table.frames[-1])
        present = set(self._visible if self._is_due else self._returned)
        if self._is_due:
            self._searched.append(subject)
            best = max((own.logit for find in finds for own in find.sightings), default=-np.inf)
            (sightings,) = yield from self._search.sightings(table, subject, wholes, best)
            finds = extended(table, finds, len(table.times) - 1, sightings, self._visible)
            finds = finds if is_there(finds, min(self._before.fruitless, settings.FRUITLESS_COUNTED) + 1) else []
            finds = self._registry.named(finds, {id: self._visible[id] for id in self._trackless()})
            present.update(own.id for own in finds if own.sightings[-1].frame == now)
        self._pursuits[subject.text] = replace(pursuit, finds=tuple(finds))
        return [self._up_to_now(own) for own in finds if own.track or own.id in present], np.zeros(0, int)

    def choose(self, tracks: TrackTable, subject: Subject, odds: np.ndarray) -> Resumable[np.ndarray]:
        yield from ()
        before = self._pursuits.get(subject.text, Pursuit())
        shot = tracks.during(tracks.shots[-1].start, len(tracks.times))
        memory, confidences = self._context.models.selector.follow(before.memory, shot, subject, odds)
        self._context.on_progress()
        stays = np.isin(tracks.ids, list(before.chosen)) & (confidences > settings.STAYS_CHOSEN)
        is_chosen = stays if stays.any() and not subject.several else stays | (confidences > SELECTED)
        self._pursuits[subject.text] = replace(before, memory=memory, chosen=frozenset(tracks.ids[is_chosen].tolist()))
        return confidences * is_chosen

    def judgement(self, number: int, given: Sequence[Answer]) -> Judgement:
        """Searches that find nothing grow rarer, and much rarer for a class, which the detector would mostly see."""
        earlier = (*self._before.targets, *[{}] * len(given))
        targets = tuple(
            targets_of(number, own) or self._standing(own.subject, old)
            for own, old in zip(given, earlier, strict=False)
        )
        after = replace(self._before, targets=targets, pursuits=self._pursuits)
        if not self._searched:
            return after
        fruitless = 0 if any(targets) else self._before.fruitless + 1
        is_of_a_class = all(own.classes for own in self._searched)
        most = settings.DOUBLINGS_FOR_A_CLASS if is_of_a_class else settings.DOUBLINGS
        wait = self._context.profile.search_interval * 2 ** min(max(fruitless - 1, 0), most)
        # Sentences that search at the same moments share the work.
        return replace(after, next_search=(self.table.times[-1] // wait + 1) * wait, fruitless=fruitless)

    def _standing(self, subject: Subject, targets: Mapping[ObjectId, Target]) -> dict[ObjectId, Target]:
        """With nothing better, a hidden choice stands, and what a search found stands until the next one."""
        table, finds = self.table, self._pursuits.get(subject.text, Pursuit()).finds
        unjudged = {*self._visible, *table.ids.tolist()} - set(table.ids[table.track[table.newest_rows]].tolist())
        if self._is_due:
            unjudged -= {own.id for own in finds if own.sightings[-1].frame == table.frames[-1]}
        else:
            unjudged |= {own.id for own in finds}
        return {id: own for id, own in targets.items() if id in unjudged}

    def _trackless(self) -> list[ObjectId]:
        """What this sentence returned on the last keyframe without a track."""
        return [id for id in self._returned if id in self._visible and id not in self.table.ids]

    def _up_to_now(self, find: Find) -> Find:
        """With its mask's box as one more sighting, so that its movement is known between searches."""
        last, frame = find.sightings[-1], int(self.table.frames[-2:][0])
        if find.id not in self._visible or last.frame >= frame:
            return find
        return replace(
            find, sightings=(*find.sightings, replace(last, frame=frame, box=self._visible[find.id], look=None))
        )

    def _remembered(self, find: Find) -> Find | None:
        """Without the sightings that are no longer in the table. One that is still in view keeps its last."""
        sightings = tuple(own for own in find.sightings if own.frame >= self.table.frames[0])
        if find.track and find.track not in self.table.ids:
            return None
        if not sightings and find.id in self._visible:
            sightings = (replace(find.sightings[-1], frame=int(self.table.frames[-2:][0]), box=self._visible[find.id]),)
        return replace(find, sightings=sightings[-settings.RECENT_SIGHTINGS :]) if sightings else None
