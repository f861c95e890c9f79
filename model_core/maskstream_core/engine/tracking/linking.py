"""Linking the pieces of a track that broke, with the hindsight that a file gives.

Two tracks are one if the first vanishes inside the frame, the second appears nearby soon after with the same
appearance, and neither has another such partner. Online, the tracker cannot know that nobody else will come back.
"""

from collections.abc import Container, Sequence
from functools import partial
from itertools import compress

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.tracking import settings
from maskstream_core.geometry import areas, at_edges, centres
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId


class Endpoint(msgspec.Struct, frozen=True):
    """Where a track begins or ends."""

    id: ObjectId
    label: str
    embedding: np.ndarray
    frame: int
    time: float
    shot: int
    box: np.ndarray


class Links(msgspec.Struct, frozen=True):
    """What linking remembers from one chapter of a file to the next."""

    aliases: dict[ObjectId, ObjectId] = {}
    """The id of each later piece, and that of the first, which it goes by for the whole file."""
    loose_ends: tuple[Endpoint, ...] = ()
    """Of the tracks that ended just before the chapter did. Their shot is 0, as is the next chapter's until a cut."""
    newest_id: int = 0
    """Ids rise, so a track with this one or a lower began in an earlier chapter."""

    def resolved(self, id: ObjectId) -> ObjectId:
        return self.aliases.get(id, id)


def linkable(before: Links, table: TrackTable, seen_later: Container[ObjectId], is_last: bool) -> np.ndarray:
    """(N,) the tracks that might be linked if they looked alike, here or to one of the next chapter."""
    ends, starts = _sides(before, table, seen_later)
    meets = _meets(ends, starts)
    near = [
        own.id for side, met in ((ends, meets.any(1)), (starts, meets.any(0))) for own in compress(side, np.ravel(met))
    ]
    loose = [end.id for end in ends if not is_last and table.times[-1] - end.time <= settings.LINK_GAP]
    return np.isin(table.ids, near + loose)


def link(before: Links, table: TrackTable, seen_later: Container[ObjectId]) -> Links:
    """`table` is a chapter's, with each piece as a track of its own. `seen_later` holds those that outlast it."""
    ends, starts = ([own for own in side if own.embedding.any()] for side in _sides(before, table, seen_later))
    fits = _meets(ends, starts) & _look_alike(ends, starts)
    sole = fits & (fits.sum(0) == 1) & (fits.sum(1) == 1)[:, None]

    aliases = dict(before.aliases)
    for end, start in sorted(np.argwhere(sole).tolist(), key=lambda pair: starts[pair[1]].frame):
        aliases[starts[start].id] = aliases.get(ends[end].id, ends[end].id)
    loose_ends = [
        replace(end, shot=0)
        for end, partners in zip(ends, fits, strict=True)
        if not partners.any() and end.shot == table.cuts.sum() and table.times[-1] - end.time <= settings.LINK_GAP
    ]
    return Links(aliases, tuple(loose_ends), int(table.ids.max(initial=before.newest_id)))


def _sides(before: Links, table: TrackTable, seen_later: Container[ObjectId]) -> tuple[list[Endpoint], list[Endpoint]]:
    """The ends from which a track may go on, and the starts."""
    starts = [start for start in _endpoints(table, table.first_rows) if start.id > before.newest_id]
    ends = [end for end in _endpoints(table, table.last_rows) if end.id not in seen_later]
    return [end for end in (*before.loose_ends, *ends) if not at_edges(end.box)[::2].any()], starts


def _endpoints(table: TrackTable, rows: np.ndarray) -> list[Endpoint]:
    """At each track's own of `rows`."""
    shots, places = np.cumsum(table.cuts), table.keyframe[rows]
    moments = zip(table.frames[places].tolist(), table.times[places].tolist(), shots[places].tolist(), strict=True)
    tracks = zip(table.ids.tolist(), table.labels, table.embeddings, moments, table.boxes[rows], strict=True)
    return [Endpoint(id, label, vector, *moment, box) for id, label, vector, moment, box in tracks]


def _meets(ends: Sequence[Endpoint], starts: Sequence[Endpoint]) -> np.ndarray:
    """(ends, starts): whether the one is in time and in place to go on as the other."""
    if not (ends and starts):
        return np.zeros((len(ends), len(starts)), bool)
    both = partial(_both, ends, starts)
    gap, boxes = -np.subtract(*both("time")), both("box")
    sizes = [np.sqrt(areas(side)) for side in boxes]
    distance = np.linalg.norm(np.subtract(*(centres(side) for side in boxes)), axis=-1)
    return (
        np.less(*both("frame"))
        & (gap <= settings.LINK_GAP)
        & np.equal(*both("shot"))
        & (distance < np.maximum(*sizes) * (settings.LINK_DISTANCE + gap))
        & (np.maximum(*sizes) < settings.LINK_GROWTH * np.minimum(*sizes))
    )


def _look_alike(ends: Sequence[Endpoint], starts: Sequence[Endpoint]) -> np.ndarray:
    if not (ends and starts):
        return np.zeros((len(ends), len(starts)), bool)
    (earlier, later), is_one_class = _both(ends, starts, "embedding"), np.equal(*_both(ends, starts, "label"))
    return earlier[:, 0] @ later.T > np.where(is_one_class, settings.LINK_COSINE, settings.LINK_COSINE_ACROSS_CLASSES)


def _both(ends: Sequence[Endpoint], starts: Sequence[Endpoint], field: str) -> tuple[np.ndarray, np.ndarray]:
    earlier, later = (np.array([getattr(endpoint, field) for endpoint in side]) for side in (ends, starts))
    return earlier[:, None], later
