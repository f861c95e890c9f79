"""MTCM as the engine's selector, for files and for live streams."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from maskstream_core.interfaces import Appearance, SelectorMemory
from maskstream_core.mtcm.agreement import Matcher, Question, Vocabulary
from maskstream_core.mtcm.language import Language
from maskstream_core.mtcm.layers import Words
from maskstream_core.mtcm.model import MTCM
from maskstream_core.mtcm.motion import Motion
from maskstream_core.mtcm.tokens import LIVE_STEP_SECONDS, STEPS, Tokens
from maskstream_core.table import TrackTable
from maskstream_core.weights import SHIPPED

_CAUTION = 0.4
"""In a real crowd, a near-even chance at the end of a file is mostly wrong. This moves the bar from 0.5 to 0.61."""
_CONTENDERS = 6
"""How many tracks' chances may add up. A long file has hundreds of poor fits, which must not."""


def load_matcher(appearance: Appearance, text_folder: Path, weights: Path) -> Matcher:
    return Matcher(Language(text_folder, weights), Vocabulary.load(weights, appearance), appearance)


def load_selector(appearance: Appearance, text_folder: Path, weights: Path = SHIPPED) -> "MtcmSelector":
    """`weights` is a folder that `maskstream train` wrote. The module is small enough to be quickest on the CPU."""
    return MtcmSelector(MTCM.load(weights), load_matcher(appearance, text_folder, weights))


@torch.inference_mode()
def judge_file(model: MTCM, tokens: Tokens, features: Tensor, several: float) -> np.ndarray:
    """Each window is judged alone, and a track's answer is the mean over all the steps at which it is seen."""
    sums, steps = np.zeros((2, len(tokens.ends)))
    for window in tokens.windows():
        present, tracks = window >= 0, tokens.tracks_of(window)
        logits = model(_batch(tokens.of(window)), _batch(present), _words(features))[0].numpy()
        sums[tracks] += (logits * present).sum(0)
        steps[tracks] += present.sum(0)
    return _decide(expit(sums / steps) ** (1 + _CAUTION * several), several)


class MtcmSelector:
    def __init__(self, model: MTCM, matcher: Matcher) -> None:
        self.model, self.matcher = model, matcher

    def choose(self, tracks: TrackTable, sentence: str) -> np.ndarray:
        confidences, seen = np.zeros(len(tracks.ids), np.float32), tracks.counts > 0
        if not seen.any() or (question := self.matcher.question(sentence)) is None:
            return confidences
        tokens = self._tokens(tracks.only(seen), question, live=False)
        confidences[seen] = judge_file(self.model, tokens, question.reading.features, question.reading.cues["several"])
        return confidences

    @torch.inference_mode()
    def follow(self, memory: SelectorMemory, tracks: TrackTable, sentence: str) -> tuple[SelectorMemory, np.ndarray]:
        """The memory is the Aligner's output at the last few steps, for the tracks that were in view at any of them."""
        confidences, seen = np.zeros(len(tracks.ids), np.float32), tracks.counts > 0
        if not len(tracks.newest_rows) or (question := self.matcher.question(sentence)) is None:
            return memory, confidences
        tokens = self._tokens(tracks.only(seen), question, live=True)
        newest = tokens.at(np.array([len(tracks.times) - 1]))
        in_view = np.flatnonzero(seen)[tokens.tracks_of(newest)]

        ids = np.union1d(tracks.ids[in_view], memory.get("ids", tracks.ids[:0]))
        columns = np.searchsorted(ids, tracks.ids[in_view])
        aligned = np.zeros((STEPS - 1, len(ids), self.model.shape.width), np.float32)
        if memory:
            aligned[:, np.searchsorted(ids, memory["ids"])] = memory["aligned"]
        present = np.vstack([aligned.any(-1), np.isin(ids, tracks.ids[in_view])])
        current = np.zeros((len(ids), self.model.token_width), np.float32)
        current[columns] = tokens.of(newest)[0]
        words = _words(question.reading.features)
        extended, logits = self.model.step(_batch(aligned), _batch(current), _batch(present), words)
        confidences[in_view] = _decide(expit(logits[0].numpy()[columns]), question.reading.cues["several"])

        if not memory or tracks.times[-1] - memory["time"][0] >= LIVE_STEP_SECONDS:
            kept = present[1:].any(0)
            outputs = (extended[0].numpy() * present[..., None])[1:, kept].astype(np.float16)
            memory = {"ids": ids[kept], "aligned": outputs, "time": tracks.times[-1:]}
        return memory, confidences

    def _tokens(self, tracks: TrackTable, question: Question, live: bool) -> Tokens:
        return Tokens(Motion(tracks), self.matcher.agreement(tracks, question), live)


def _batch(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array)[None]


def _words(features: Tensor) -> Words:
    return Words(features[None], torch.ones(1, len(features), dtype=torch.bool))


def _decide(probabilities: np.ndarray, several: float) -> np.ndarray:
    """Doubt over which track is meant must not turn into "none".

    Unless the sentence is about `several`, look-alikes share one chance among them. The likeliest then gets the
    belief that any of them is meant.
    """
    best, *others = np.sort(probabilities)[::-1][:_CONTENDERS]
    any_is_meant = min(best + (1 - several) * sum(other for other in others if other > best / 3), 1)
    return np.where(np.arange(len(probabilities)) == probabilities.argmax(), any_is_meant, probabilities)
