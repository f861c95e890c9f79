"""Joining the pieces of a file's tracks. The surest joints come first, and make the looks of the rest surer."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from maskstream_core.minqvis.joints import Joints, Pieces, joints
from maskstream_core.minqvis.settings import TrackerSettings

Judge = Callable[[Joints, np.ndarray], np.ndarray]
_BARS = 0.85, 0.75, 0.65, 0.55, 0.45, 0.35, 0.3, 0.2
"""The affinity that a joint needs in each round."""
_BEYOND_DOUBT = 0.97
"""One solid piece with this belief proves its chain, however long that was a speck in the distance."""
_SOLID = 1.5
"""A piece with less clarity than this says too little of its looks to be judged."""


def are_solid(pieces: Pieces) -> np.ndarray:
    return pieces.column("clarity") > _SOLID


def chained(pieces: Pieces, groups: np.ndarray, judge: Judge, longest_gap: float) -> np.ndarray:
    """(P,) each piece's chain. Pieces with one number in `groups` are joined already. `judge` gives joints' odds."""
    chains = np.unique(groups, return_inverse=True)[1]
    for bar in _BARS:
        if not len((possible := joints(pieces, chains, longest_gap)).ends):
            break
        odds = judge(possible, chains)
        raised = np.exp(odds.clip(-50, 50))
        affinities = sum(raised / (1 + np.bincount(side, raised)[side]) for side in possible[:2]) / 2
        if bar == _BARS[-1]:  # The tracker saw the flow, so its match stands unless hindsight has found a better one.
            affinities = possible.matched * np.isfinite(odds)
        onward, taken = dict[int, int](), set[int]()
        for joint in np.argsort(-affinities, kind="stable")[: np.count_nonzero(affinities > bar)]:
            end, start = possible.ends[joint], possible.starts[joint]
            if end not in onward and start not in taken:
                onward[end] = start
                taken.add(start)
        links = coo_array((np.ones(len(onward)), (list(onward), list(onward.values()))), shape=(chains.max() + 1,) * 2)
        chains = connected_components(links, directed=False)[1][chains]
    return chains


def are_objects(pieces: Pieces, chains: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """For each chain. One that was sure for a moment only is junk, and one that is sure keeps its doubtful ends."""
    counts = pieces.column("count")
    beliefs = pieces.column("belief")
    is_beyond_doubt = np.bincount(chains, are_solid(pieces) & (beliefs > _BEYOND_DOUBT)) > 0
    return is_beyond_doubt | (np.bincount(chains, counts * beliefs) / np.bincount(chains, counts) > settings.kept)
