"""From keyframes to the track table."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from maskstream_core.engine.tracking import settings
from maskstream_core.engine.tracking.keyframe import Keyframe, boxes_of
from maskstream_core.table import TrackTable
from maskstream_core.types import ObjectId, TrackKey


def confirmed(keyframes: Iterable[Keyframe]) -> dict[TrackKey, ObjectId]:
    """The id of each track that earned one. With hindsight, it holds from the track's first detection."""
    return {own.key: own.id for keyframe in keyframes for own in keyframe.detections if own.id}


def rival_of(votes: Mapping[str, float]) -> str:
    """The second class, if it is close to the first."""
    first, *others = sorted(votes, key=votes.__getitem__, reverse=True)
    return others[0] if others and votes[others[0]] >= settings.TORN * votes[first] else ""


def tabulate(keyframes: list[Keyframe], ids: Mapping[TrackKey, ObjectId]) -> TrackTable:
    """The tracks in `ids`, without embeddings. Those that share an id become one, with one label."""
    rows = [(place, own) for place, keyframe in enumerate(keyframes) for own in keyframe.detections if ids.get(own.key)]
    votes, counts = defaultdict[ObjectId, dict[str, float]](lambda: defaultdict(float)), Counter[ObjectId]()
    for _, own in rows:  # A detection's label sums up its track so far, so the later ones count more.
        counts[ids[own.key]] += 1
        votes[ids[own.key]][own.label] += counts[ids[own.key]]
        if own.rival:
            votes[ids[own.key]][own.rival] += settings.NEARLY * counts[ids[own.key]]
    labels = {id: max(votes[id], key=votes[id].__getitem__) for id in sorted(votes)}
    blank = TrackTable(
        ids=np.array(list(labels), int),
        labels=tuple(labels.values()),
        embeddings=np.zeros((len(labels), 0), np.float32),
        frames=np.array([keyframe.index for keyframe in keyframes]),
        times=np.array([keyframe.time for keyframe in keyframes]),
        camera=np.array([np.eye(2, 3) if own.camera is None else own.camera for own in keyframes], np.float32),
        cuts=np.array([keyframe.camera is None for keyframe in keyframes]),
        aspect=keyframes[-1].aspect,
        track=np.zeros(0, int),
        keyframe=np.zeros(0, int),
        scores=np.zeros(0),
        boxes=np.zeros((0, 4)),
        rivals={id: rival for id, own in votes.items() if (rival := rival_of(own))},
    )
    return blank.adding_rows(
        np.searchsorted(blank.ids, [ids[own.key] for _, own in rows]),
        np.array([place for place, _ in rows], int),
        np.array([own.score for _, own in rows]),
        boxes_of(own for _, own in rows),
    )
