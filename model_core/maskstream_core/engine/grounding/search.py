"""Searching keyframes for what no track of a class covers."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import msgspec
import numpy as np

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.grounding.looks import compact, look_at
from maskstream_core.engine.grounding.weighing import support
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, Resumable
from maskstream_core.engine.tracking.crops import crop
from maskstream_core.geometry import areas, grown, intersections, overlaps
from maskstream_core.interfaces import Look, Proposals
from maskstream_core.language.subject import Subject
from maskstream_core.table import TrackTable
from maskstream_core.types import NO_ID, ObjectId


class Place(NamedTuple):
    """A keyframe to search."""

    keyframe: int
    """Its place in the table."""
    image: Callable[[], np.ndarray]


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
        read = context.models.grounder.read
        subjects = [own for sentence in context.request.expressions.values() for own in read(sentence)]
        self._subjects = {own.text: own for subject in subjects for own in subject.with_relatives()}

    def sightings(
        self, table: TrackTable, subject: Subject, wholes: Sequence[TrackTable], best: float = -np.inf
    ) -> Resumable[list[list[Sighting]]]:
        """At each place. `wholes` hold what the subject is said to belong to. `best` is the top logit so far."""
        frames = {int(table.frames[place.keyframe]): place for place in self.places}
        made = yield from self._journal.map("proposals", dict[str, Proposals], self._propose, frames)
        owned = [
            _owned(table, place.keyframe, subject, wholes, own[subject.text])
            for place, own in zip(self.places, made, strict=True)
        ]
        best = max([best, *(own.logits.max(initial=-np.inf) for own, _ in owned)])
        result = []
        for (frame, place), (proposals, owners) in zip(frames.items(), owned, strict=True):
            recognise = partial(self._context.models.grounder.recognise, subject, proposals, best, owners > 0)
            looks = yield from self._looks(frame, place, subject, proposals.boxes, recognise([None] * len(owners)))
            odds = recognise(looks) + support(self._context.models.grounder.check(subject, looks))
            tracks = _tracks_at(table, place.keyframe, subject, proposals.boxes)
            each = zip(
                proposals.boxes, proposals.logits.tolist(), odds.tolist(), looks, owners.tolist(), tracks, strict=True
            )
            result.append([own for own in (Sighting(frame, *fields) for fields in each) if own.odds > 0])
        return result

    def _propose(self, place: Place) -> dict[str, Proposals]:
        made = self._context.models.grounder.propose(place.image(), list(self._subjects.values()))
        return dict(zip(self._subjects, made, strict=True))

    def _looks(
        self, frame: int, place: Place, subject: Subject, proposed: np.ndarray, odds: np.ndarray
    ) -> Resumable[list[Look | None]]:
        """Of the few whose `odds` a look may change."""
        is_open = (odds > settings.WORTH_A_LOOK) & ((odds < settings.BEYOND_DOUBT) | bool(subject.details))
        rows = [row for row in np.argsort(-odds, kind="stable").tolist() if is_open[row]][
            : self._context.profile.proposals
        ]
        boxes = {proposed[row].tobytes().hex(): proposed[row] for row in rows}
        look = partial(_look, self._context, cache(place.image))
        looks = dict(zip(rows, (yield from self._journal.map(f"frame {frame} crop", Look, look, boxes)), strict=True))
        return [looks.get(row) for row in range(len(odds))]


def _look(context: Context, image: Callable[[], np.ndarray], box: np.ndarray) -> Look:
    return compact(look_at(context.models.appearance, crop(image(), box)))


def _owned(
    table: TrackTable, keyframe: int, subject: Subject, wholes: Sequence[TrackTable], proposals: Proposals
) -> tuple[Proposals, np.ndarray]:
    """The proposals that may be meant, and the id of each one's whole: the smallest of those that hold it best."""
    named = {id for whole in wholes for id in whole.ids.tolist()}
    classes = [label for whole in wholes for label in whole.labels] if subject.whole else list(subject.owners)
    boxes: dict[ObjectId, np.ndarray] = {}
    for own in (table.only(np.isin(table.labels, classes)), *wholes):
        boxes |= _boxes_by_id(own, keyframe, settings.WHOLE_SECONDS)
    owners = np.full(len(proposals.boxes), NO_ID)
    if boxes:
        outer = np.array(list(boxes.values()))
        shares = shares_within(proposals.boxes, outer)
        likeliest = (np.ceil(10 * shares - 1e-6) - areas(outer) / 2).argmax(1)
        is_held = shares.max(1) > (0 if subject.whole else settings.IN_ITS_WHOLE)
        owners = np.where(is_held, np.array(list(boxes))[likeliest], NO_ID)
    kept = np.isin(owners, list(named)) | (not subject.whole)
    return proposals.where(kept), owners[kept]


def shares_within(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return intersections(parts, grown(wholes, settings.WHOLE_MARGIN)) / areas(parts)[:, None]


def _tracks_at(table: TrackTable, keyframe: int, subject: Subject, boxes: np.ndarray) -> list[ObjectId]:
    """A dress may fill its wearer's box, and is not she."""
    tracks = {} if subject.is_part or subject.whole else _boxes_by_id(table, keyframe, 0)
    return [lying_on(box, tracks) for box in boxes]


def lying_on(box: np.ndarray, others: Mapping[ObjectId, np.ndarray]) -> ObjectId:
    """Which of the others is the same object, if any."""
    overlap = overlaps(box[None], np.reshape(list(others.values()), (-1, 4)))[0]
    return list(others)[overlap.argmax()] if overlap.max(initial=0) > settings.SAME_IOU else NO_ID


def _boxes_by_id(table: TrackTable, keyframe: int, seconds: float) -> dict[ObjectId, np.ndarray]:
    places, boxes = table.boxes_near(keyframe, seconds)
    return dict(zip(table.ids[places].tolist(), boxes, strict=True))
