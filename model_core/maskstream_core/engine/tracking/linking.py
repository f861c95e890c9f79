"""The ids of a file's tracks, given with hindsight over a whole chapter."""

from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

import msgspec
import numpy as np

from maskstream_core.engine.tracking import settings
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.tabulate import confirmed, tabulate
from maskstream_core.minqvis.filling import filled
from maskstream_core.minqvis.hindsight import are_objects, are_solid, chained
from maskstream_core.minqvis.joints import Joints, Pieces, views_of
from maskstream_core.minqvis.pieces import Piece
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.types import NO_ID, ObjectId, TrackKey


class Links(msgspec.Struct, frozen=True):
    """The end of the chapter before, from which the next one's tracks may go on."""

    keyframes: tuple[Keyframe, ...] = ()
    pieces: tuple[Piece, ...] = ()
    ids: dict[TrackKey, ObjectId] = {}
    """Of those pieces."""
    newest_id: int = 0
    """The highest of the tracker's own ids so far."""


class Linked(NamedTuple):
    ids: dict[TrackKey, ObjectId]
    """Of every piece. `NO_ID` is for one that is on no object."""
    links: Links
    next_id: ObjectId


def link(
    tracker: Tracker, before: Links, keyframes: list[Keyframe], summaries: Sequence[Piece], next_id: ObjectId
) -> Linked:
    """Objects take the ids that the tracker gave out, in their order of appearance, and then those from `next_id`."""
    spare, fresh = sorted(own for own in set(confirmed(keyframes).values()) if own > before.newest_id), count(next_id)
    keyframes, by_key = [*before.keyframes, *keyframes], {own.key: own for own in (*before.pieces, *summaries)}
    if not by_key:
        return Linked({}, Links(newest_id=before.newest_id), next_id)
    pieces = pieces_of(keyframes, list(by_key.values()))
    keys = pieces.column("key")
    given = np.array([before.ids.get(key, NO_ID) for key in keys.tolist()])

    is_judged, chains = are_solid(pieces) | (given > 0), np.full(len(keys), -1)

    def judge(possible: Joints, chains: np.ndarray) -> np.ndarray:
        is_given = np.bincount(chains, given[is_judged]) > 0
        return np.where(is_given[possible.starts], -np.inf, tracker.scorers.joint(possible.rows))

    if tracker.settings.beyond_paper and is_judged.any():
        groups = np.where(given > 0, -given, keys)[is_judged]
        chains[is_judged] = chained(pieces.only(is_judged), groups, judge, settings.LINK_GAP)
    chains = filled(pieces, chains)
    ids, unused = dict(zip(chains[given > 0].tolist(), given[given > 0].tolist(), strict=True)), chain(spare, fresh)
    for own in chains[are_objects(pieces, chains, tracker.settings)[chains]].tolist():
        ids[own] = ids.get(own) or next(unused)
    result = {key: ObjectId(ids.get(own, NO_ID)) for key, own in zip(keys.tolist(), chains.tolist(), strict=True)}

    last = [own for own in keyframes[-settings.LINK_KEYFRAMES :] if keyframes[-1].time - own.time <= settings.LINK_GAP]
    kept = {own.key: result[own.key] for each in last for own in each.detections}
    links = Links(tuple(last), tuple(map(by_key.__getitem__, kept)), kept, max([before.newest_id, *spare]))
    return Linked(result, links, ObjectId(next(fresh)))


def pieces_of(keyframes: list[Keyframe], summaries: Sequence[Piece]) -> Pieces:
    table = tabulate(keyframes, {own.key: ObjectId(own.key) for own in summaries})
    views, shots = views_of(table.camera, table.cuts), np.cumsum(table.cuts)
    columns = table.track, table.times[table.keyframe], shots[table.keyframe], table.boxes, views[table.keyframe]
    by_key = {own.key: own for own in summaries}
    return Pieces([by_key[key] for key in table.ids.tolist()], np.array(table.labels), *columns)
