"""The dual memory: a moving average of a track's embeddings, and a cache of good past ones."""

from collections.abc import Sequence

import msgspec
import numpy as np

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

    def after(self, embedding: np.ndarray, settings: TrackerSettings) -> "DualMemory":
        momentum = unit(settings.momentum * self.momentum.astype(np.float32) + (1 - settings.momentum) * embedding)
        history = np.vstack([self.history.astype(np.float32), embedding])
        if len(history) > settings.cache_size:
            # Of the two most alike, the older goes, so that the cache spans the ways the object has looked.
            history = np.delete(history, np.triu(history @ history.T + 2, 1).max(1).argmax(), 0)
        return DualMemory(momentum.astype(np.float16), history.astype(np.float16))


def similarities(
    embeddings: np.ndarray, memories: Sequence[DualMemory | None], settings: TrackerSettings
) -> np.ndarray:
    """(2, queries, tracks): `s_mom` and `s_best`, or only the one in use. A track with no memory gets zeros."""
    result = np.zeros((2, len(embeddings), len(memories)), np.float32)
    for track, memory in enumerate(memories):
        if memory is not None:
            result[0, :, track] = embeddings @ memory.momentum.astype(np.float32)
            result[1, :, track] = (embeddings @ memory.history.astype(np.float32).T).max(1)
    return {"both": result, "momentum": result[:1], "history": result[1:]}[settings.memory]


def affinity(similarity: np.ndarray, settings: TrackerSettings) -> np.ndarray:
    """(queries, tracks): each memory's softmax over tracks and over queries, all averaged."""
    scaled = settings.scale * similarity
    return ((softmax(scaled, 1) + softmax(scaled, 2)) / 2).mean(0)
