"""Where the pieces go that are too slight for hindsight to judge by their looks."""

from bisect import bisect, insort
from collections import defaultdict
from itertools import chain, count

import numpy as np

from maskstream_core.geometry import paired_overlaps
from maskstream_core.minqvis.joints import Pieces

_LONGEST_GAP = 3.0
_FITS = 0.4
_OWN_TRACK = 0.15
"""A piece fills a chain's gap of up to so many seconds, if it overlaps the straight way across by this IoU. The chain
of its own track gets that much more. On `identity`, this spares a third of the id switches."""


def filled(pieces: Pieces, chains: np.ndarray) -> np.ndarray:
    """Each piece whose chain is -1 goes into a gap that it fits, or else stays with its track."""
    by_track = _with_their_tracks(pieces, chains)
    in_gaps = _in_gaps(pieces, chains, by_track)
    return _with_their_tracks(pieces, in_gaps, (in_gaps != chains) & (in_gaps != by_track))


def _times(pieces: Pieces, chains: np.ndarray) -> tuple[list[set[float]], dict[int, set[float]]]:
    """Those of each piece, and of each chain."""
    times, taken = [set[float]() for _ in chains], defaultdict[int, set[float]](set)
    for own, time in zip(pieces.piece.tolist(), pieces.times.tolist(), strict=True):
        times[own].add(time)
        taken[chains[own]].add(time)
    return times, taken


def _in_gaps(pieces: Pieces, chains: np.ndarray, by_track: np.ndarray) -> np.ndarray:
    owners, merits = chains[pieces.piece], defaultdict[tuple[int, int], float](float)
    judged, slight = np.flatnonzero(owners >= 0), np.flatnonzero(owners < 0)
    judged, slight = (
        judged[np.lexsort((pieces.times[judged], owners[judged]))],
        slight[np.argsort(pieces.times[slight])],
    )
    (times, taken), moments = _times(pieces, chains), pieces.times[slight]
    starts, stops = (
        np.searchsorted(moments, pieces.times[judged[:-1]], "right"),
        np.searchsorted(moments, pieces.times[judged[1:]]),
    )
    is_gap = (
        (np.diff(owners[judged]) == 0)
        & (np.diff(pieces.shots[judged]) == 0)
        & (np.diff(pieces.times[judged]) <= _LONGEST_GAP)
    )
    for place in np.flatnonzero(is_gap & (starts < stops)):
        (before, after), rows = judged[place : place + 2], slight[starts[place] : stops[place]]
        share = ((pieces.times[rows] - pieces.times[before]) / (pieces.times[after] - pieces.times[before]))[:, None]
        ways = (1 - share) * pieces.boxes[before] + share * pieces.boxes[after]
        for own, overlap in zip(
            pieces.piece[rows].tolist(), paired_overlaps(pieces.boxes[rows], ways).tolist(), strict=True
        ):
            merits[own, owners[before]] += (overlap + _OWN_TRACK * (by_track[own] == owners[before])) / len(times[own])
    chains = chains.copy()
    for (own, owner), merit in sorted(merits.items(), key=lambda pair: -pair[1]):
        if merit > _FITS and chains[own] < 0 and taken[owner].isdisjoint(times[own]):
            chains[own] = owner
            taken[owner] |= times[own]
    return chains


def _with_their_tracks(pieces: Pieces, chains: np.ndarray, strayed: np.ndarray | bool = False) -> np.ndarray:
    """Each joins the nearest placed piece of its track whose chain has room. One that has `strayed` draws none."""
    chains, tracks, fresh = chains.copy(), pieces.column("track"), count(chains.max() + 1)
    (times, taken), placed = _times(pieces, chains), defaultdict[int, list[int]](list)
    for own in np.flatnonzero((chains >= 0) & np.logical_not(strayed)).tolist():
        placed[tracks[own]].append(own)

    def nearest(own: int) -> list[tuple[float, int]]:
        place = bisect(others := placed[tracks[own]], own)
        return sorted(
            (max(min(times[each]) - max(times[own]), min(times[own]) - max(times[each])), each)
            for each in others[max(place - 1, 0) : place + 1]
        )

    for own in sorted(np.flatnonzero(chains < 0).tolist(), key=lambda own: min(nearest(own), default=(np.inf, 0))):
        roomy = (chains[each] for _, each in nearest(own) if taken[chains[each]].isdisjoint(times[own]))
        chains[own] = next(chain(roomy, fresh))
        taken[chains[own]] |= times[own]
        insort(placed[tracks[own]], own)
    return chains
