"""Choosing by appearance alone: the baseline that MTCM is measured against."""

import numpy as np

from maskstream_core.engine.evidence import standing
from maskstream_core.interfaces import Appearance, SelectorMemory, Tracks


class AppearanceSelector:
    """Picks the track that SigLIP finds most like the sentence, with a prior for large, lasting ones."""

    def __init__(self, appearance: Appearance) -> None:
        self._appearance = appearance

    def choose(self, tracks: Tracks, sentence: str) -> np.ndarray:
        agreement = tracks.looks @ self._appearance.meanings([sentence])[0]
        prior = standing(tracks).sum(0)
        merit = agreement + 0.01 * np.log(prior / prior.max() + 1e-3)
        return np.where((merit == merit.max()) & (agreement > 0.03), 0.9, 0.1)

    def follow(self, memory: SelectorMemory, tracks: Tracks, sentence: str) -> tuple[SelectorMemory, np.ndarray]:
        return memory, self.choose(tracks, sentence)
