"""MTCM as the engine's selector, for files and for live streams."""

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from maskstream_core.interfaces import SELECTED, SelectorMemory
from maskstream_core.language.reading import Language
from maskstream_core.language.subject import Subject
from maskstream_core.mtcm.agreement import Matcher
from maskstream_core.mtcm.layers import Words
from maskstream_core.mtcm.model import MTCM, Part
from maskstream_core.mtcm.motion import Motion
from maskstream_core.mtcm.tokens import LIVE_STEP_SECONDS, STEPS, Agreement, Tokens
from maskstream_core.table import TrackTable

_CAUTION = 0.4
"""In a real crowd, a near-even chance at the end of a file is mostly wrong. This moves the bar from 0.5 to 0.61."""
_REQUIRED = frozenset(
    {"leftward", "rightward", "upward", "downward", "approaches", "recedes", "moves", "still"}
    | {"stops", "starts", "turns", "enters", "leaves"}
)
"""The cues that boxes can show to be false."""
_CONTENDERS = 6
"""How many tracks' chances may add up. A long file has hundreds of poor fits, which must not."""


@torch.inference_mode()
def judge_file(
    model: MTCM, tracks: TrackTable, agreement: Agreement, subject: Subject, features: Tensor, last: Part = "enhancer"
) -> np.ndarray:
    """Each window is judged alone, and a track's logit is the mean over all the steps at which it is seen."""
    tokens = Tokens(Motion(tracks), agreement, False, model.summaries)
    sums, steps = np.zeros((2, len(tokens.ends)))
    for window in tokens.windows():
        present, own = window >= 0, tokens.tracks_of(window)
        taken = _batch(tokens.of(window)[..., : model.token_width])
        sums[own] += (model(taken, _batch(present), _words(features), last=last)[0].numpy() * present).sum(0)
        steps[own] += present.sum(0)
    return _decide(expit(sums / steps) ** (1 + _CAUTION * subject.several), subject, agreement.odds)


class MtcmSelector:
    def __init__(self, model: MTCM, language: Language, matcher: Matcher) -> None:
        self.model, self.language, self.matcher = model, language, matcher

    def choose(self, tracks: TrackTable, subject: Subject, odds: np.ndarray) -> np.ndarray:
        confidences, seen = np.zeros(len(tracks.ids), np.float32), tracks.counts > 0
        if np.isfinite(odds[seen]).any():
            agreement = self.matcher.agreement(tracks := tracks.only(seen), subject, odds[seen])
            confidences[seen] = judge_file(self.model, tracks, agreement, subject, self.words(subject))
        return confidences

    @torch.inference_mode()
    def follow(
        self, memory: SelectorMemory, tracks: TrackTable, subject: Subject, odds: np.ndarray
    ) -> tuple[SelectorMemory, np.ndarray]:
        """The memory is the Aligner's output at the last few steps, for the tracks that were in view at any of them."""
        confidences, seen = np.zeros(len(tracks.ids), np.float32), tracks.counts > 0
        if not np.isfinite(odds[tracks.track[tracks.newest_rows]]).any():
            return memory, confidences
        agreement = self.matcher.agreement(tracks.only(seen), subject, odds[seen])
        tokens = Tokens(Motion(tracks.only(seen)), agreement, True, self.model.summaries)
        newest = tokens.at(np.array([len(tracks.times) - 1]))
        in_view = np.flatnonzero(seen)[tokens.tracks_of(newest)]

        ids = np.union1d(tracks.ids[in_view], memory.get("ids", tracks.ids[:0]))
        columns = np.searchsorted(ids, tracks.ids[in_view])
        aligned = np.zeros((STEPS - 1, len(ids), self.model.shape.width), np.float32)
        if memory:
            aligned[:, np.searchsorted(ids, memory["ids"])] = memory["aligned"]
        present = np.vstack([aligned.any(-1), np.isin(ids, tracks.ids[in_view])])
        current = np.zeros((len(ids), self.model.token_width), np.float32)
        current[columns] = tokens.of(newest)[0, :, : self.model.token_width]
        words = _words(self.words(subject))
        extended, logits = self.model.step(_batch(aligned), _batch(current), _batch(present), words)
        confidences[in_view] = _decide(expit(logits[0].numpy()[columns]), subject, odds[in_view])

        if not memory or tracks.times[-1] - memory["time"][0] >= LIVE_STEP_SECONDS:
            kept = present[1:].any(0)
            outputs = (extended[0].numpy() * present[..., None])[1:, kept].astype(np.float16)
            memory = {"ids": ids[kept], "aligned": outputs, "time": tracks.times[-1:]}
        return memory, confidences

    def words(self, subject: Subject) -> Tensor:
        reading = self.language.read(subject.sentence)
        assert reading is not None
        return reading.features


def _batch(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array)[None]


def _words(features: Tensor) -> Words:
    return Words(features[None], torch.ones(1, len(features), dtype=torch.bool))


def _decide(probabilities: np.ndarray, subject: Subject, odds: np.ndarray) -> np.ndarray:
    """Doubt over which track is meant must not turn into "none".

    Unless the subject is several, look-alikes share one chance among them, and the likeliest is selected if any of
    them is meant. One is, unless the sentence asks for a movement that none may make, or the best fit is elsewhere.
    """
    probabilities = np.where(np.isfinite(odds), probabilities + 1e-6, 0)
    if subject.several:
        return probabilities.clip(max=1)
    best, *others = np.sort(probabilities)[::-1][:_CONTENDERS]
    if not subject.cues & _REQUIRED and odds.max() == 0:
        probabilities = probabilities / min(best + sum(others), 1)
    elif best + sum(other for other in others if other > best / 3) <= SELECTED:
        return probabilities
    is_best = np.arange(len(probabilities)) == probabilities.argmax()
    return np.where(is_best, probabilities.clip(SELECTED + 0.01), probabilities).clip(max=1)
