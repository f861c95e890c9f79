"""The dual memory: a moving average of a track's embeddings, and a cache of good past ones."""

from collections.abc import Sequence

import msgspec
import numpy as np

from maskstream_core.minqvis.colours import apart
from maskstream_core.minqvis.gate import softmax, unit
from maskstream_core.minqvis.settings import TrackerSettings


class DualMemory(msgspec.Struct, frozen=True):
    momentum: np.ndarray
    """(D,) float16"""
    history: np.ndarray
    """(at most cache_size, D) float16"""

    @classmethod
    def of(cls, embedding: np.ndarray) -> "DualMemory":
        return cls(embedding.astype(np.float16), embedding.astype(np.float16)[None])

    def after(self, embedding: np.ndarray, settings: TrackerSettings, share: float, is_clear: bool) -> "DualMemory":
        """The embedding gets this share of the moving average, and a place in the cache if it is clear."""
        momentum = unit((1 - share) * self.momentum.astype(np.float32) + share * embedding)
        if not is_clear:
            return DualMemory(momentum.astype(np.float16), self.history)
        history = np.vstack([self.history.astype(np.float32), embedding])
        if len(history) > settings.cache_size:
            # Of the two most alike, the older goes, so that the cache spans the ways the object has looked.
            history = np.delete(history, np.triu(history @ history.T + 2, 1).max(1).argmax(), 0)
        return DualMemory(momentum.astype(np.float16), history.astype(np.float16))


def similarities(
    embeddings: np.ndarray, memories: Sequence[DualMemory | None], settings: TrackerSettings, part: int = 0
) -> np.ndarray:
    """(2, queries, tracks): `s_mom` and `s_best`, of the segmenter's embedding or, as `part` 1, of the colours.

    With one memory in use, both are its own. A track with no memory gets zeros.
    """
    result = np.zeros((2, len(embeddings), len(memories)), np.float32)
    if known := {track: own for track, own in enumerate(memories) if own}:
        starts = np.cumsum([0, *(len(own.history) for own in known.values())])[:-1]
        stored = np.vstack([*(own.momentum for own in known.values()), *(own.history for own in known.values())])
        cosines = apart(embeddings)[part] @ apart(stored.astype(np.float32))[part].T
        result[0][:, list(known)] = cosines[:, : len(known)]
        result[1][:, list(known)] = np.maximum.reduceat(cosines[:, len(known) :], starts, 1)
    return result[{"both": [0, 1], "momentum": [0, 0], "history": [1, 1]}[settings.memory]]


def affinity(similarity: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """(queries, tracks): each memory's softmax over tracks and over queries, all averaged."""
    scaled = settings.scale * similarity
    return ((softmax(scaled, 1) + softmax(scaled, 2)) / 2).mean(0)
