"""Selection in a file: each sentence is judged over a whole chapter, from what tracking kept of it."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from maskstream_core.engine.grounding.embeddings import embed_tracks
from maskstream_core.engine.grounding.snapshots import Snapshot
from maskstream_core.engine.selection import settings
from maskstream_core.engine.selection.search import Place, search
from maskstream_core.engine.selection.selection import Selection, chosen
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, Resumable
from maskstream_core.engine.tracking.crops import TrackCrops
from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.linking import Links, link
from maskstream_core.engine.tracking.tabulate import confirmed, tabulate, with_embeddings
from maskstream_core.interfaces import SELECTED
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId, TrackKey


@dataclass(frozen=True)
class Chapter:
    keyframes: list[Keyframe]
    crops: list[TrackCrops]
    snapshots: list[Snapshot]
    seen_later: set[ObjectId] = field(default_factory=set)
    """The tracks that are seen again in a later chapter."""


def is_full(keyframes: int) -> bool:
    """Whether a chapter of that many ends."""
    return keyframes >= settings.CHAPTER


def ids_needed(context: Context) -> int:
    """How many a chapter's searches may use."""
    return settings.SEARCHES * context.profile.proposals


def linked_table(
    context: Context, journal: Journal, chapter: Chapter, before: Links
) -> Resumable[tuple[TrackTable, dict[TrackKey, ObjectId], Links]]:
    """The chapter's tracks with their embeddings, the pieces of each joined. Also each piece's id, and the links."""
    ids, width = confirmed(chapter.keyframes), context.models.appearance.width
    pieces = tabulate(chapter.keyframes, ids)
    sums = yield from embed_tracks(context, journal, pieces, chapter.crops)
    links = link(before, with_embeddings(pieces, sums, width), chapter.seen_later)
    joined: dict[ObjectId, np.ndarray] = {}
    for id, total in sums.items():
        joined[links.resolved(id)] = joined.get(links.resolved(id), 0) + total
    ids = {key: links.resolved(id) for key, id in ids.items()}
    return with_embeddings(tabulate(chapter.keyframes, ids), joined, width), ids, links


def select(
    context: Context, journal: Journal, before: Links, chapter: Chapter, first_id: ObjectId
) -> Resumable[tuple[Links, Selection]]:
    """What is found gets ids from `first_id` on."""
    table, ids, links = yield from linked_table(context, journal, chapter, before)
    sentences, labels = context.request.expressions, dict(zip(table.ids.tolist(), table.labels, strict=True))
    answers = yield from journal.map("sentence", np.ndarray, partial(context.models.selector.choose, table), sentences)
    choices = {
        number: {
            id: confidence for id, confidence in zip(labels, answer.tolist(), strict=True) if confidence > SELECTED
        }
        for number, answer in zip(sentences, answers, strict=True)
    }
    unmatched = {number: text for number, text in sentences.items() if not choices[number]}
    found = yield from search(context, journal, table, unmatched, _places(chapter), first_id)
    targets = chosen(labels | found.labels, choices | found.choices)
    return links, Selection(targets, ids, found.seeds, frozenset(labels.keys() - targets.keys()))


def _places(chapter: Chapter) -> list[Place]:
    """The snapshot nearest to the middle of each of a few equal parts."""
    if not chapter.snapshots:
        return []
    keyframes = chapter.keyframes
    count = int(
        np.clip(np.ceil((keyframes[-1].time - keyframes[0].time) / settings.SEARCH_SECONDS), 1, settings.SEARCHES)
    )
    middles = ((np.arange(count) + 0.5) / count * len(keyframes)).astype(int)
    nearest = np.abs(np.subtract.outer(middles, [own.position for own in chapter.snapshots])).argmin(1)
    return [Place(keyframes[own.position], own.image) for own in (chapter.snapshots[n] for n in np.unique(nearest))]
