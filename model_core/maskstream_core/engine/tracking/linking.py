"""Linking the pieces of a track that broke, with the hindsight that a file gives.

Two tracks are one if the first vanishes inside the frame, the second appears nearby soon after with the same
appearance, and neither has another such partner. Online, the tracker cannot know that nobody else will come back.
"""

from collections.abc import Container, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.tracking import settings
from maskstream_core.geometry import areas, at_edges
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


def link(before: Links, table: TrackTable, seen_later: Container[ObjectId]) -> Links:
    """`table` is a chapter's, with each piece as a track of its own. `seen_later` holds those that outlast it."""
    starts = [start for start in _endpoints(table, table.first_rows) if start.id > before.newest_id]
    ends = [end for end in _endpoints(table, table.last_rows) if end.id not in seen_later]
    ends = [end for end in (*before.loose_ends, *ends) if not at_edges(end.box)[::2].any()]
    fits = _fits(ends, starts)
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


def _endpoints(table: TrackTable, rows: np.ndarray) -> list[Endpoint]:
    """At each track's own of `rows`, for the tracks that have an embedding."""
    shots, places = np.cumsum(table.cuts), table.keyframe[rows]
    moments = zip(table.frames[places].tolist(), table.times[places].tolist(), shots[places].tolist(), strict=True)
    tracks = zip(table.ids.tolist(), table.labels, table.embeddings, moments, table.boxes[rows], strict=True)
    return [Endpoint(id, label, vector, *moment, box) for id, label, vector, moment, box in tracks if vector.any()]


def _fits(ends: Sequence[Endpoint], starts: Sequence[Endpoint]) -> np.ndarray:
    """(ends, starts): whether the one may go on as the other."""
    if not (ends and starts):
        return np.zeros((len(ends), len(starts)), bool)

    def both(field: str) -> tuple[np.ndarray, np.ndarray]:
        earlier, later = (np.array([getattr(endpoint, field) for endpoint in side]) for side in (ends, starts))
        return earlier[:, None], later

    gap, boxes, embeddings = -np.subtract(*both("time")), both("box"), both("embedding")
    sizes = [np.sqrt(areas(side)) for side in boxes]
    distance = np.linalg.norm(np.subtract(*((side[..., :2] + side[..., 2:]) / 2 for side in boxes)), axis=-1)
    least_cosine = np.where(np.equal(*both("label")), settings.LINK_COSINE, settings.LINK_COSINE_ACROSS_CLASSES)
    return (
        np.less(*both("frame"))
        & (gap <= settings.LINK_GAP)
        & np.equal(*both("shot"))
        & (distance < np.maximum(*sizes) * (settings.LINK_DISTANCE + gap))
        & (np.maximum(*sizes) < settings.LINK_GROWTH * np.minimum(*sizes))
        & (embeddings[0][:, 0] @ embeddings[1].T > least_cosine)
    )
