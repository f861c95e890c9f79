"""Searching keyframes for what no track of a class covers."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import chain, compress

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.grounding.looks import compact, look_at
from maskstream_core.engine.grounding.places import Owned, Place, Sought
from maskstream_core.engine.grounding.sheets import on_owners
from maskstream_core.engine.grounding.weighing import support
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, Resumable
from maskstream_core.engine.tracking.crops import crop
from maskstream_core.engine.tracking.keyframe import boxes_of
from maskstream_core.geometry import WHOLE, areas, at_edges, centres, cut, hull, intersections, overlaps, shares_in
from maskstream_core.interfaces import Look, Proposals
from maskstream_core.language import nouns
from maskstream_core.language.subject import Subject
from maskstream_core.table import TrackTable
from maskstream_core.types import NO_ID, ObjectId


class Sighting(msgspec.Struct, frozen=True):
    frame: int
    box: np.ndarray
    logit: float
    """The region model's."""
    odds: float
    look: Look | None
    whole: ObjectId
    track: ObjectId
    """The track that lies just there, under another class's name."""


class Search:
    """One pass of the region model over a keyframe serves all of a request's sentences."""

    def __init__(self, context: Context, journal: Journal, places: Sequence[Place]) -> None:
        self._context, self._journal, self.places = context, journal, places
        subjects = chain.from_iterable(context.subjects.values())
        self._subjects = {own.text: own for subject in subjects for own in subject.with_relatives()}

    def sightings(
        self, table: TrackTable, subject: Subject, wholes: Sequence[TrackTable], best: float = -np.inf
    ) -> Resumable[list[list[Sighting]]]:
        """At each place. `wholes` hold what the subject is said to belong to. `best` is the top logit so far."""
        frames = {int(table.frames[place.keyframe]): place for place in self.places}
        made = yield from self._journal.map("proposals", dict[str, Proposals], self._propose, frames)
        sought = [Sought(table, place, subject, wholes) for place in self.places]
        owned = [each.owned(own[subject.text], WHOLE) for each, own in zip(sought, made, strict=True)]
        best = max([best, *(own.proposals.logits.max(initial=-np.inf) for own in owned)])
        request, result = self._context.request, []
        least = settings.ENOUGH_TO_HIDE if request.redact else 0
        # A caller who names classes wants nothing outside them.
        may_be_new = not request.labels or subject.noun in request.labels
        for each, proposed in zip(sought, owned, strict=True):
            sightings = yield from self._judged(each, proposed, best)
            if (view := _closer_view(sightings, table.aspect)) is not None:
                sightings = yield from self._from_closer(each, view, sightings, best)
            sightings += yield from self._on_owners(each, sightings)
            result.append([own for own in sightings if own.odds > least and (own.track or may_be_new)])
        return result

    def _from_closer(
        self, sought: Sought, view: np.ndarray, before: list[Sighting], best: float
    ) -> Resumable[list[Sighting]]:
        """What lies in the view is judged anew, at the larger scale."""

        def propose() -> Proposals:
            (own,) = self._context.models.grounder.propose(cut(sought.place.image(), view)[0], [sought.subject])
            return own.where(~(at_edges(own.boxes, settings.CUT_OFF) & ~at_edges(view)).any(1))

        proposals = yield from self._journal.once(
            f"frame {sought.frame} closer {view.tobytes().hex()} {sought.subject.text}", Proposals, propose
        )
        owned = sought.owned(proposals, view)
        closer = yield from self._judged(sought, owned, max(best, owned.proposals.logits.max(initial=best)))
        boxes = np.array([own.box for own in before])
        is_inside = intersections(boxes, view[None])[:, 0] >= settings.IN_ITS_WHOLE * areas(boxes)
        for place, own in enumerate(closer):
            if (overlap := overlaps(own.box[None], boxes)[0]).max() > settings.SEEN_TWICE_IOU:
                closer[place] = replace(own, odds=(own.odds + before[overlap.argmax()].odds) / 2 + settings.SEEN_TWICE)
        return [*closer, *compress(before, ~is_inside)]

    def _on_owners(self, sought: Sought, before: Sequence[Sighting]) -> Resumable[list[Sighting]]:
        """A face or a plate is sought once more on the crop of each track that has none yet."""
        seen = [own for own in before if own.odds > 0]
        owners = {id: box for id, box in sought.owners().items() if id not in {own.whole for own in seen}}

        def seek() -> list[Sighting]:
            part, found = nouns.head(sought.subject.noun), list(seen)
            each = on_owners(self._context, sought.place.image(), part, np.array(list(owners.values())))
            for id, (boxes, logits, merits) in zip(owners, each, strict=True):
                is_new = shares_in(boxes, boxes_of(found)).max(1, initial=0) < settings.SEEN_TWICE_IOU
                if (odds := np.where(is_new, merits - settings.EVEN_LOGIT, 0)).max(initial=0) > 0:
                    row = odds.argmax()
                    found.append(
                        Sighting(sought.frame, boxes[row], float(logits[row]), float(odds[row]), None, id, NO_ID)
                    )
            return found[len(seen) :]

        key = f"frame {sought.frame} owners {sought.subject.text}"
        return (yield from self._journal.once(key, list[Sighting], seek)) if owners else []

    def _judged(self, sought: Sought, owned: Owned, best: float) -> Resumable[list[Sighting]]:
        grounder, subject, (proposals, owners) = self._context.models.grounder, sought.subject, owned
        recognise = partial(grounder.recognise, subject, proposals, best, owners > 0)
        looks = yield from self._looks(sought, proposals.boxes, recognise([None] * len(owners)))
        odds = recognise(looks) + support(grounder.check(subject, looks))
        tracks = sought.tracks_at(proposals.boxes)
        each = zip(
            proposals.boxes, proposals.logits.tolist(), odds.tolist(), looks, owners.tolist(), tracks, strict=True
        )
        return [Sighting(sought.frame, *fields) for fields in each]

    def _propose(self, place: Place) -> dict[str, Proposals]:
        made = self._context.models.grounder.propose(place.image(), list(self._subjects.values()))
        return dict(zip(self._subjects, made, strict=True))

    def _looks(self, sought: Sought, proposed: np.ndarray, odds: np.ndarray) -> Resumable[list[Look | None]]:
        """Of the few whose `odds` a look may change."""
        is_open = (odds > settings.WORTH_A_LOOK) & ((odds < settings.BEYOND_DOUBT) | bool(sought.subject.details))
        rows = [row for row in np.argsort(-odds, kind="stable").tolist() if is_open[row]]
        rows, image = rows[: self._context.profile.proposals], cache(sought.place.image)

        def look(box: np.ndarray) -> Look:
            return compact(look_at(self._context.models.appearance, crop(image(), box)))

        boxes = {proposed[row].tobytes().hex(): proposed[row] for row in rows}
        looks = yield from self._journal.map(f"frame {sought.frame} crop", Look, look, boxes)
        return list(map(dict(zip(rows, looks, strict=True)).get, range(len(odds))))


def _closer_view(sightings: Sequence[Sighting], aspect: float) -> np.ndarray | None:
    """Around the two best, or else the best alone, if that is in doubt and much smaller than the frame."""
    ranked = sorted(sightings, key=lambda own: -own.odds)
    if not ranked or not settings.WORTH_A_CLOSER_LOOK < ranked[0].odds < settings.CLOSE_ENOUGH:
        return None
    for count in (2, 1):
        box = hull(np.array([own.box for own in ranked[:count]]))
        least = settings.CLOSER_LEAST * np.array([aspect**-0.5, aspect**0.5])
        size = np.maximum(settings.CLOSER_SCALE * (box[2:] - box[:2]), least).clip(max=1)
        if size.prod() <= settings.CLOSER_MOST:
            corner = np.clip(centres(box) - size / 2, 0, 1 - size)
            return np.r_[corner, corner + size]
    return None
