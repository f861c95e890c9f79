"""Which crops of which tracks the appearance model sees. Each costs about as much as a keyframe's detections."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial

import cv2
import msgspec
import numpy as np

from maskstream_core.engine.grounding import settings
from maskstream_core.engine.support import pictures
from maskstream_core.engine.support.context import Context
from maskstream_core.engine.support.journal import Journal, Resumable
from maskstream_core.engine.tracking.crops import Crop, TrackCrops, crop, scaled_to_side
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId

_GREY = (128, 128, 128)


class RunningEmbedding(msgspec.Struct, frozen=True):
    """A live track's."""

    total: np.ndarray
    """The fading sum of its crops' embeddings, float16."""
    count: int
    time: float


def embed(context: Context, pixels: np.ndarray) -> np.ndarray:
    """A crop, in its true shape on a grey square."""
    pixels = scaled_to_side(pixels)
    down, across = (max(pixels.shape[:2]) - side for side in pixels.shape[:2])
    margins = down // 2, down - down // 2, across // 2, across - across // 2
    return context.models.appearance.embed_crops(
        [cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_CONSTANT, value=_GREY)]
    )[0]


def embed_boxes(
    context: Context, journal: Journal, name: str, image: np.ndarray, boxes: np.ndarray
) -> Resumable[list[np.ndarray]]:
    return journal.map(name, np.ndarray, lambda box: embed(context, crop(image, box)), dict(enumerate(boxes)))


def embed_tracks(
    context: Context, journal: Journal, table: TrackTable, gathered: Iterable[TrackCrops]
) -> Resumable[dict[ObjectId, np.ndarray]]:
    """In a file: the sum of the best crops' embeddings, for each track that matters."""
    by_id = {own.id: own for own in gathered}
    crops: dict[tuple[ObjectId, int], Crop] = {
        (id, own.position): own
        for id, count in _budget(context, table).items()
        if id in by_id
        for own in by_id[id].best(count)
    }
    vectors = yield from journal.map(
        "crop", np.ndarray, lambda own: embed(context, pictures.decompress(own.picture)), crops
    )
    sums: dict[ObjectId, np.ndarray] = defaultdict(partial(np.zeros, context.models.appearance.width, np.float32))
    for (id, _), vector in zip(crops, vectors, strict=True):
        sums[id] += vector
    return dict(sums)


def embed_newest(
    context: Context,
    journal: Journal,
    table: TrackTable,
    image: np.ndarray,
    before: Mapping[ObjectId, RunningEmbedding],
) -> Resumable[dict[ObjectId, RunningEmbedding]]:
    """On a stream: newcomers, and prominent tracks again after ever longer waits. The latest come last."""
    rows, time, crops = table.newest_rows, float(table.times[-1]), context.profile.crops_per_track
    prominence = table.prominence[rows]
    due = {}
    for place in np.argsort(-prominence, kind="stable"):
        id = ObjectId(int(table.ids[table.track[rows[place]]]))
        own, is_prominent = before.get(id), prominence[place] > settings.LIVE_PROMINENCE * prominence.max()
        if own is None or (is_prominent and time - own.time >= 2 ** min(own.count, settings.LIVE_DOUBLINGS) / crops):
            due[id] = rows[place]
    most = crops + (settings.LIVE_EXTRA_CROPS if before else settings.LIVE_FIRST_EXTRA_CROPS)
    ids = sorted(due, key=lambda id: id in before)[:most]
    vectors = yield from embed_boxes(context, journal, "crop", image, table.boxes[[due[id] for id in ids]])
    after = dict(before)
    for id, vector in zip(ids, vectors, strict=True):
        old = after.pop(id, RunningEmbedding(np.zeros_like(vector), 0, time))
        after[id] = RunningEmbedding((settings.LIVE_FADE * old.total + vector).astype(np.float16), old.count + 1, time)
    return after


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
