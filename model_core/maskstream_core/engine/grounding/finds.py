"""Linking the sightings of a search into objects, and putting those in the track table."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.grounding.looks import over_time
from maskstream_core.engine.grounding.places import lying_on
from maskstream_core.engine.grounding.search import Sighting
from maskstream_core.geometry import distances, relative, within
from maskstream_core.interfaces import Look
from maskstream_core.table import TrackTable
from maskstream_core.types import NO_ID, ObjectId


class Find(msgspec.Struct, frozen=True):
    """One object that a search has found."""

    sightings: tuple[Sighting, ...]
    id: ObjectId = NO_ID

    @property
    def odds(self) -> float:
        return max(own.odds for own in self.sightings)

    @property
    def look(self) -> Look | None:
        looks = {own.frame: own.look for own in self.sightings if own.look}
        return over_time(looks) if looks else None

    @property
    def whole(self) -> ObjectId:
        return next((own.whole for own in self.sightings if own.whole), NO_ID)

    @property
    def track(self) -> ObjectId:
        return self.sightings[0].track


class Registry:
    """Gives ids to finds. One that another sentence has found too gets the same."""

    def __init__(self, next_id: ObjectId) -> None:
        self.next_id = next_id
        self._boxes: dict[int, dict[ObjectId, np.ndarray]] = defaultdict(dict)

    def note(self, frame: int, id: ObjectId, box: np.ndarray) -> None:
        self._boxes[frame][id] = box

    def named(self, finds: Sequence[Find], returned: Mapping[ObjectId, np.ndarray]) -> list[Find]:
        """One subject's finds, each with an id of its own. `returned` holds its sentence's boxes of a moment ago."""
        taken, result = {NO_ID, *(own.id for own in finds)}, []
        for find in finds:
            if not find.id:
                known = (
                    [find.track]
                    if find.track
                    else [lying_on(own.box, self._boxes[own.frame]) for own in find.sightings]
                )
                known.append(lying_on(find.sightings[-1].box, returned, settings.SEEN_TWICE_IOU))
                find = replace(find, id=next((id for id in known if id not in taken), self.next_id))
                self.next_id = ObjectId(max(self.next_id, find.id + 1))
            taken.add(find.id)
            result.append(find)
            for sighting in () if find.track else find.sightings:
                self.note(sighting.frame, find.id, sighting.box)
        return result


def extended(
    table: TrackTable,
    finds: Sequence[Find],
    keyframe: int,
    sightings: Sequence[Sighting],
    masked: Mapping[ObjectId, np.ndarray],
) -> list[Find]:
    """With one more search's sightings. `masked` holds the boxes of the finds that have been followed to here."""
    result, of_track = list(finds), {own.track: number for number, own in enumerate(finds) if own.track}
    expected = {
        number: own
        for number, find in enumerate(finds)
        if not find.track and (own := _expected(table, find, keyframe, masked)) is not None
    }
    free, partners = [number for number, own in enumerate(sightings) if not own.track], {}
    if expected and free:
        boxes, slacks = (np.array(column) for column in zip(*expected.values(), strict=True))
        costs = distances(boxes, np.array([sightings[number].box for number in free])) / slacks[:, None]
        wholes = np.array([finds[number].sightings[-1].whole for number in expected])[:, None]
        new_wholes = np.array([sightings[number].whole for number in free])
        costs += 0.5 * ((wholes != new_wholes) & (wholes > 0) & (new_wholes > 0))
        pairs = zip(*linear_sum_assignment(costs.clip(max=1)), strict=True)
        partners = {free[column]: list(expected)[row] for row, column in pairs if costs[row, column] < 1}
    for number, sighting in enumerate(sightings):
        if (partner := of_track.get(sighting.track, partners.get(number))) is None:
            if sighting.track:
                of_track[sighting.track] = len(result)
            result.append(Find((sighting,)))
        else:
            result[partner] = replace(result[partner], sightings=(*result[partner].sightings, sighting))
    return result


def is_there(finds: Collection[Find], searches: int) -> bool:
    return any(own.odds > settings.MANY_SEARCHES * np.log(searches / len(own.sightings)) for own in finds)


def with_finds(table: TrackTable, finds: Iterable[Find], label: str, searched: np.ndarray) -> TrackTable:
    """Each as a track, from the search before its first sighting to that after its last. `searched` are keyframes."""
    finds = [own for own in finds if not own.track]
    if not finds:
        return table
    shots, drift, rows = np.cumsum(table.cuts), _drift(table), []
    for track, find in enumerate(finds, len(table.ids)):
        seen = np.searchsorted(table.frames, [own.frame for own in find.sightings])
        first = searched[searched < seen[0]].max(initial=-1) + 1
        last = searched[searched > seen[-1]].min(initial=len(shots))
        span = first + np.flatnonzero(shots[first:last] == shots[seen[-1]])
        on_ground = np.array([own.box for own in find.sightings]) - drift[seen]
        boxes = np.column_stack([np.interp(table.times[span], table.times[seen], side) for side in on_ground.T])
        score = max(expit(find.odds), settings.FOUND_SCORE)
        rows.append((np.full(len(span), track), span, np.full(len(span), score), (boxes + drift[span]).clip(0, 1)))
    blank = np.zeros((len(finds), table.embeddings.shape[1]), np.float32)
    widened = table.adding_tracks([own.id for own in finds], [label] * len(finds), blank)
    return widened.adding_rows(*(np.concatenate(column) for column in zip(*rows, strict=True)))


def _expected(
    table: TrackTable, find: Find, keyframe: int, masked: Mapping[ObjectId, np.ndarray]
) -> tuple[np.ndarray, float] | None:
    """Where a find should be by now, and how many of its sizes it may be from there."""
    if find.id in masked:
        return masked[find.id], settings.LINK_DISTANCE
    last = find.sightings[-1]
    then = int(np.searchsorted(table.frames, last.frame))
    seconds = table.times[keyframe] - table.times[then]
    if seconds > settings.LINK_SECONDS or table.cuts[then + 1 : keyframe + 1].any():
        return None
    slack = settings.LINK_DISTANCE + settings.LINK_SPEED * seconds
    whole = table.only(table.ids == last.whole)
    (_, old), (_, new) = (whole.boxes_near(moment, settings.WHOLE_SECONDS) for moment in (then, keyframe))
    if len(old) and len(new):
        return within(new[0], relative(old[0], last.box)), slack
    return last.box + np.subtract(*_drift(table)[[keyframe, then]]), slack


def _drift(table: TrackTable) -> np.ndarray:
    """(T, 4): how far the camera has moved a box in the middle of the frame, by each keyframe."""
    return np.tile(np.cumsum(table.camera @ (0.5, 0.5, 1) - 0.5, 0), 2)
