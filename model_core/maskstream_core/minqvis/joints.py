"""Where one chain of pieces may go on as another, and what the scorer is told of each such joint."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from maskstream_core.geometry import at_edges, centres
from maskstream_core.minqvis.association import STRANGER, likeness
from maskstream_core.minqvis.colours import apart
from maskstream_core.minqvis.pieces import Piece
from maskstream_core.minqvis.settings import AWAY_SECONDS, EDGE, NEAR_ITS_EXIT

_FADE_SECONDS = 0.6
"""A chain's place and speed at one end are fitted to its boxes, with weights that fade over this time."""
_LEAVING = 0.3
"""The speed, in its own size a second, at which one that ends on the frame's edge is heading out."""
_SOON = 0.5
"""So is one that would be out within these seconds."""
_MOST_JOINTS = 40
"""A chain's end is compared with so many of the next starts."""


@dataclass(frozen=True)
class Pieces:
    """P pieces with their R boxes, ordered by piece and then by time."""

    summaries: Sequence[Piece]
    labels: np.ndarray
    piece: np.ndarray
    times: np.ndarray
    shots: np.ndarray
    boxes: np.ndarray
    views: np.ndarray
    """(R, 3): the x, y and scale that take each box to where it is in its shot, whatever the camera has done."""

    @cached_property
    def places(self) -> np.ndarray:
        """(R, 4) in the shot: the centre, and the log of the width and the height."""
        sizes = (self.boxes[:, 2:] - self.boxes[:, :2]).clip(1e-4) * self.views[:, 2:]
        return np.hstack([centres(self.boxes) * self.views[:, 2:] + self.views[:, :2], np.log(sizes)])

    @cached_property
    def looks(self) -> np.ndarray:
        """Their widths differ if the segmenter was changed in mid-file."""
        width = max(len(own.looks) for own in self.summaries)
        return np.array([np.r_[np.zeros(width - len(own.looks)), own.looks] for own in self.summaries], np.float32)

    def only(self, kept: np.ndarray) -> "Pieces":
        """A kept piece's affinity becomes that of the whole way from the one before it."""
        affinities, rows = self.column("affinity"), kept[self.piece]
        for own in np.flatnonzero(self.earlier >= 0):
            affinities[own] *= 1 if kept[self.earlier[own]] else affinities[self.earlier[own]]
        summaries = [
            replace(own, affinity=value) for own, value in compress(zip(self.summaries, affinities, strict=True), kept)
        ]
        columns = (own[rows] for own in (self.times, self.shots, self.boxes, self.views))
        piece = (np.cumsum(kept) - 1)[self.piece[rows]]
        return Pieces(summaries, self.labels[kept], piece, *columns)

    def column(self, name: str) -> np.ndarray:
        return np.array([getattr(own, name) for own in self.summaries])

    @cached_property
    def earlier(self) -> np.ndarray:
        """(P,) the piece before each on the track that it was cut from, or -1."""
        tracks, result = self.column("track"), np.full(len(self.summaries), -1)
        order = np.lexsort((self.times[np.searchsorted(self.piece, np.arange(len(tracks)))], tracks))
        result[order[1:]] = np.where(np.diff(tracks[order]) == 0, order[:-1], -1)
        return result


class Joints(NamedTuple):
    ends: np.ndarray
    starts: np.ndarray
    """(J,) the two chains."""
    rows: np.ndarray
    matched: np.ndarray
    """The affinity with which the tracker went from the one to the other, or 0."""


class _Tips(NamedTuple):
    """Each chain's end, or each one's start."""

    row: np.ndarray
    place: np.ndarray
    rate: np.ndarray
    is_leaving: np.ndarray
    features: np.ndarray


def views_of(cameras: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """(T, 3) for `Pieces.views`, from each keyframe's camera movement. The first keyframe's own counts too."""
    views, view = np.zeros((len(cuts), 3)), np.array([0.0, 0, 1])
    for place, (camera, is_cut) in enumerate(zip(cameras, cuts, strict=True)):
        scale = view[2] / np.abs(np.diag(camera)).mean().clip(0.2, 5)
        middle = view[:2] + view[2] / 2 - scale * (camera @ [0.5, 0.5, 1])
        views[place] = view = np.array([0.0, 0, 1]) if is_cut else np.r_[middle, scale.clip(1e-30, 1e30)]
    return views


def joints(pieces: Pieces, chains: np.ndarray, longest_gap: float) -> Joints:
    """`chains` has each piece's, numbered from 0."""
    count = int(chains.max()) + 1
    last, first = (_tips(pieces, chains[pieces.piece], count, way) for way in (1, -1))
    ended, begun = pieces.times[last.row], pieces.times[first.row]
    order = np.argsort(begun, kind="stable")
    places = np.searchsorted(begun[order], ended, "right")[:, None] + np.arange(_MOST_JOINTS)
    ends, starts = np.nonzero(places < count)
    starts = order[places[ends, starts]]
    is_near = begun[starts] - ended[ends] <= np.where(last.is_leaving[ends], AWAY_SECONDS, longest_gap)
    way = np.linalg.norm(centres(pieces.boxes[last.row[ends]]) - centres(pieces.boxes[first.row[starts]]), axis=1)
    is_near &= (
        ~last.is_leaving[ends]
        | (way < NEAR_ITS_EXIT)
        | (pieces.shots[last.row[ends]] != pieces.shots[first.row[starts]])
    )
    ends, starts = ends[is_near], starts[is_near]

    before, after = pieces.piece[last.row[ends]], pieces.piece[first.row[starts]]
    gap, is_one_shot = begun[starts] - ended[ends], pieces.shots[last.row[ends]] == pieces.shots[first.row[starts]]
    clarity, counts = pieces.column("clarity"), pieces.column("count")
    members = csr_array((np.ones(len(chains), np.float32), (chains, np.arange(len(chains)))))
    looks = [
        _likenesses(own, *sides)
        for whole, sides in (
            (members @ (pieces.looks * clarity[:, None].astype(np.float32)), (ends, starts)),
            (pieces.looks, (before, after)),
        )
        for own in apart(whole)
    ]
    where = _of_places(last, first, ends, starts, gap, pieces) * is_one_shot[:, None]
    nearness = np.exp(-np.exp(where[:, 4:6]).sum(1)) * is_one_shot
    rivals = [
        own
        for values in (*looks[:2], nearness)
        for side in (ends, starts)
        for own in _against_rivals(values, side, count)
    ]
    was_matched, tracks = pieces.earlier[after] == before, pieces.column("track")
    affinity = pieces.column("affinity")
    own_affinity = np.zeros(len(chains))
    own_affinity[pieces.earlier[pieces.earlier >= 0]] = affinity[pieces.earlier >= 0]
    wholes = np.column_stack(
        [np.log(0.1 + members @ clarity), members @ (counts * pieces.column("belief")) / (members @ counts)]
    )
    steps = np.unique(pieces.times)
    features = [
        np.log(0.02 + gap),
        np.log(np.searchsorted(steps, begun[starts]) - np.searchsorted(steps, ended[ends])),
        is_one_shot,
        was_matched,
        was_matched * affinity[after],
        tracks[before] == tracks[after],
        affinity[after],
        own_affinity[before],
        pieces.labels[before] == pieces.labels[after],
        *np.log(0.1 + clarity[[before, after]]),
        *looks,
        *rivals,
    ]
    rows = [np.column_stack(features), where, wholes[ends], wholes[starts], last.features[ends], first.features[starts]]
    is_alike = np.max(looks, 0) > likeness(np.array(STRANGER))
    columns = ends, starts, np.hstack(rows, dtype=np.float32), was_matched * affinity[after]
    return Joints(*(own[is_alike] for own in columns))


def _tips(pieces: Pieces, chain: np.ndarray, count: int, way: int) -> _Tips:
    row = np.zeros(count, int)
    order = np.argsort(way * pieces.times, kind="stable")
    row[chain[order]] = order
    times = pieces.times - pieces.times[row][chain]
    weights = np.exp(-np.abs(times) / _FADE_SECONDS) * (pieces.shots == pieces.shots[row][chain])
    summing = csr_array((weights / np.bincount(chain, weights)[chain], (chain, np.arange(len(chain)))))
    places = np.where(weights[:, None] > 0, pieces.places - pieces.places[row][chain], 0)
    middle, mean = summing @ times, summing @ places
    spread = summing @ times**2 - middle**2
    rate = (summing @ (places * times[:, None]) - middle[:, None] * mean) / (spread[:, None] + 0.003)
    place = pieces.places[row] + mean - rate * middle[:, None] * [1, 1, 0, 0]

    edges, size = at_edges(pieces.boxes[row], EDGE), np.exp(place[:, 2:].mean(1, keepdims=True))
    heading = way * rate[:, :2] / size
    outwards = (edges * np.hstack([-heading, heading])).clip(0).max(1)
    margin = np.minimum(pieces.boxes[row, :2], 1 - pieces.boxes[row, 2:]).min(1) * pieces.views[row, 2] / size[:, 0]
    features = [
        np.log(0.003 + spread),
        np.log(0.1 + np.linalg.norm(heading, axis=1)),
        np.log1p(outwards),
        np.log(0.05 + margin.clip(0)),
    ]
    soon = centres(pieces.boxes[row]) + way * _SOON * rate[:, :2] / pieces.views[row, 2:]
    return _Tips(row, place, rate, (outwards > _LEAVING) | (np.abs(soon - 0.5) > 0.5).any(1), np.column_stack(features))


def _of_places(
    last: _Tips, first: _Tips, ends: np.ndarray, starts: np.ndarray, gap: np.ndarray, pieces: Pieces
) -> np.ndarray:
    before, after = last.place[ends], first.place[starts]
    sizes = np.exp(np.maximum(before[:, 2:], after[:, 2:]))
    onward, backward = last.rate[ends, :2] / sizes, first.rate[starts, :2] / sizes
    step, seconds = (after - before)[:, :2] / sizes, gap[:, None]
    jump = pieces.places[first.row[starts]] - pieces.places[last.row[ends]]
    offsets = [
        step - seconds * onward,
        step - seconds * backward,
        step - seconds * (onward + backward) / 2,
        step,
        jump[:, :2] / sizes,
        onward - backward,
    ]
    return np.hstack(
        [*(np.log(0.05 + np.abs(own)) for own in offsets), np.abs(after - before)[:, 2:], np.abs(jump[:, 2:])]
    ).clip(-9, 9)


def _likenesses(vectors: np.ndarray, ends: np.ndarray, starts: np.ndarray) -> np.ndarray:
    batches = zip(*(np.array_split(own, 1 + len(ends) // 4096) for own in (ends, starts)), strict=True)
    return likeness(np.concatenate([np.einsum("jd,jd->j", vectors[a], vectors[b]) for a, b in batches]))


def _against_rivals(values: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each value less the best other one in its group, and less the others' mean."""
    best, second = np.zeros((2, count))
    np.maximum.at(best, groups, values)
    is_best = values == best[groups]
    np.maximum.at(second, groups, values * ~is_best)
    second = np.where(np.bincount(groups, is_best, count) > 1, best, second)
    others = (np.bincount(groups, values, count)[groups] - values) / (
        np.bincount(groups, minlength=count)[groups] - 0.9
    )
    return values - np.where(is_best, second[groups], best[groups]), values - others
