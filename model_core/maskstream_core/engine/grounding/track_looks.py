"""Which crops of which tracks the appearance model sees."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace as changed
from functools import partial

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.grounding.looks import compact, embed_head, look_at, mean_look, over_time
from maskstream_core.engine.support import pictures
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, Resumable
from maskstream_core.engine.tracking.crops import Crop, TrackCrops, crop
from maskstream_core.interfaces import Appearance, Look
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId, TrackKey


class RunningLook(msgspec.Struct, frozen=True):
    """A live track's."""

    look: Look
    """The fading mean of its crops'."""
    count: int
    time: float


class LoggedLooks:
    """In a file. A crop is embedded when it is first needed, so a sentence pays only for the class that it names."""

    def __init__(self, context: Context, journal: Journal, gathered: Iterable[TrackCrops]) -> None:
        self._context, self._journal, self._crops = context, journal, {own.key: own for own in gathered}

    def of(
        self, table: TrackTable, pieces: Mapping[ObjectId, list[TrackKey]], heads: bool = False
    ) -> Resumable[dict[ObjectId, Look]]:
        """For the tracks of `table` that matter most. `pieces` holds the keys of each one's."""
        owners, crops = [], dict[tuple[TrackKey, int], Crop]()
        for id, count in _budget(self._context, table).items():
            own = [
                (piece, each)
                for piece in pieces.get(id, ())
                if piece in self._crops
                for each in self._crops[piece].best(count)
            ]
            own.sort(key=lambda pair: pair[1].frame)
            parts = (own[len(own) * n // count : len(own) * (n + 1) // count] for n in range(count))
            best = [max(part, key=lambda pair: pair[1].clarity) for part in parts if part]
            for piece, each in sorted(best, key=lambda pair: -pair[1].clarity):
                owners.append(id)
                crops[piece, each.position] = each
        looks = yield from self._journal.map("crop", Look, partial(self._seen_by, look_at), crops)
        by_id: dict[ObjectId, dict[int, Look]] = defaultdict(dict)
        for id, each, look in zip(owners, crops.values(), looks, strict=True):
            by_id[id][each.frame] = look
        result = {id: over_time(own) for id, own in by_id.items()}
        clearest = dict(reversed(list(zip(owners, crops, strict=True)))) if heads else {}
        tops = {key: crops[key] for key in clearest.values()}
        embedded = yield from self._journal.map("head", np.ndarray, partial(self._seen_by, embed_head), tops)
        return result | {id: replace(result[id], head=head) for id, head in zip(clearest, embedded, strict=True)}

    def _seen_by[Seen](self, see: Callable[[Appearance, np.ndarray], Seen], own: Crop) -> Seen:
        return see(self._context.models.appearance, pictures.decompress(own.picture))


def look_at_newest(
    context: Context,
    journal: Journal,
    table: TrackTable,
    image: np.ndarray,
    before: Mapping[ObjectId, RunningLook],
    heads: bool,
) -> Resumable[dict[ObjectId, RunningLook]]:
    """On a stream: newcomers, and prominent tracks again after ever longer waits. The latest come last."""
    rows, time, crops = table.newest_rows, float(table.times[-1]), context.profile.crops_per_track
    prominence, appearance = table.prominence[rows], context.models.appearance
    due = {}
    for place in np.argsort(-prominence, kind="stable"):
        id = ObjectId(int(table.ids[table.track[rows[place]]]))
        own, is_prominent = before.get(id), prominence[place] > settings.LIVE_PROMINENCE * prominence.max()
        if own is None or (is_prominent and time - own.time >= 2 ** min(own.count, settings.LIVE_DOUBLINGS) / crops):
            due[id] = rows[place]
    most = crops + (settings.LIVE_EXTRA_CROPS if before else settings.LIVE_FIRST_EXTRA_CROPS)

    def look(row: int) -> Look:
        pixels = crop(image, table.boxes[row])
        has_head = heads and table.labels[table.track[row]] == "person"
        return replace(look_at(appearance, pixels), head=embed_head(appearance, pixels) if has_head else None)

    chosen = {id: due[id] for id in sorted(due, key=lambda id: id in before)[:most]}
    after = dict(before)
    for id, new in zip(chosen, (yield from journal.map("crop", Look, look, chosen)), strict=True):
        old = after.pop(id, RunningLook(new, 0, time))
        weight = sum(settings.LIVE_FADE ** np.arange(1, min(old.count, 20) + 1))
        after[id] = RunningLook(compact(mean_look([old.look, new], [weight, 1])), old.count + 1, time)
    return after


def with_looks(table: TrackTable, looks: Mapping[ObjectId, Look], width: int) -> TrackTable:
    vectors = [looks[id].embedding if id in looks else np.zeros(width) for id in table.ids.tolist()]
    crops: dict[int, dict[int, np.ndarray]] = {id: look.crops for id, look in looks.items() if look.crops}
    return changed(table, embeddings=np.array(vectors, np.float32).reshape(-1, width), crops=crops)


def _budget(context: Context, table: TrackTable) -> dict[ObjectId, int]:
    """How many crops each track gets, the most prominent first."""
    prominence, counts, crops = table.prominence, table.counts, context.profile.crops_per_track
    foremost = np.zeros(len(table.times))
    np.maximum.at(foremost, table.keyframe, prominence)
    # A track is measured against those that share its time, so a long video's late target is not crowded out.
    own, company = (np.bincount(table.track, values, len(counts)) for values in (prominence, foremost[table.keyframe]))
    lasting = np.minimum(counts / min(len(table.times), settings.LASTING_KEYFRAMES), 1)
    rank = lasting * own / np.maximum(company, 1e-9)
    budget = round((settings.SPARE_TRACKS + 2 * crops) * max(1, np.ptp(table.times) / settings.BUDGET_SECONDS))
    order = np.argsort(-rank * np.sqrt(counts), kind="stable")[:budget]
    leading = (rank[order] > settings.LEADING_RANK) & (np.arange(len(order)) < settings.LEADING_SHARE * budget)
    return dict(zip(table.ids[order].tolist(), np.where(leading, crops, 1).tolist(), strict=True))
