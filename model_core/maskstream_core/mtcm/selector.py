"""MTCM as the engine's selector, for files and for live streams."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from maskstream_core.interfaces import Appearance, SelectorMemory, Tracks
from maskstream_core.mtcm.agreement import Matcher, Question, Vocabulary
from maskstream_core.mtcm.language import Language
from maskstream_core.mtcm.layers import Words
from maskstream_core.mtcm.model import MTCM
from maskstream_core.mtcm.motion import Motion
from maskstream_core.mtcm.tokens import LIVE_STEP_SECONDS, STEPS, Tokens
from maskstream_core.weights import SHIPPED

_PLAUSIBLE = 0.4
"""If no track is this likely, the doubt is whether the subject is there at all, and weak fits do not add up."""


def load_matcher(appearance: Appearance, text_folder: Path, weights: Path) -> Matcher:
    return Matcher(Language(text_folder, weights), Vocabulary.load(weights, appearance), appearance)


def load_selector(appearance: Appearance, text_folder: Path, weights: Path = SHIPPED) -> "MtcmSelector":
    """`weights` is a folder that `maskstream train` wrote. The module is small enough to be quickest on the CPU."""
    return MtcmSelector(MTCM.load(weights), load_matcher(appearance, text_folder, weights))


def only(tracks: Tracks, kept: np.ndarray) -> Tracks:
    """The tracks that a boolean mask keeps."""
    if kept.all():
        return tracks
    labels = tuple(label for label, keep in zip(tracks.labels, kept, strict=True) if keep)
    scores, boxes = tracks.scores[:, kept], tracks.boxes[:, kept]
    return replace(tracks, ids=tracks.ids[kept], labels=labels, looks=tracks.looks[kept], scores=scores, boxes=boxes)


@torch.inference_mode()
def judge_file(model: MTCM, tokens: Tokens, features: Tensor) -> np.ndarray:
    """Each window is judged alone, and a track's answer is the mean over all the steps at which it is seen."""
    sums, steps = np.zeros((2, len(tokens.ends)))
    for window in tokens.windows():
        present, tracks = window >= 0, tokens.tracks_of(window)
        logits = model(_batch(tokens.of(window)), _batch(present), _words(features))[0].numpy()
        sums[tracks] += (logits * present).sum(0)
        steps[tracks] += present.sum(0)
    return _decide(expit(sums / steps))


class MtcmSelector:
    def __init__(self, model: MTCM, matcher: Matcher) -> None:
        self.model, self.matcher = model, matcher

    def choose(self, tracks: Tracks, sentence: str) -> np.ndarray:
        confidences, seen = np.zeros(len(tracks.ids), np.float32), tracks.scores.sum(0) > 0
        if not seen.any() or (question := self.matcher.question(sentence)) is None:
            return confidences
        tokens = self._tokens(only(tracks, seen), question, live=False)
        confidences[seen] = judge_file(self.model, tokens, question.reading.features)
        return confidences

    @torch.inference_mode()
    def follow(self, memory: SelectorMemory, tracks: Tracks, sentence: str) -> tuple[SelectorMemory, np.ndarray]:
        """The memory is the Aligner's output at the last few steps, for the tracks that were in view at any of them."""
        confidences, seen = np.zeros(len(tracks.ids), np.float32), tracks.scores.sum(0) > 0
        if not tracks.scores[-1:].any() or (question := self.matcher.question(sentence)) is None:
            return memory, confidences
        tokens = self._tokens(only(tracks, seen), question, live=True)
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
        confidences[in_view] = _decide(expit(logits[0].numpy()[columns]))

        if not memory or tracks.times[-1] - memory["time"][0] >= LIVE_STEP_SECONDS:
            kept = present[1:].any(0)
            outputs = (extended[0].numpy() * present[..., None])[1:, kept].astype(np.float16)
            memory = {"ids": ids[kept], "aligned": outputs, "time": tracks.times[-1:]}
        return memory, confidences

    def _tokens(self, tracks: Tracks, question: Question, live: bool) -> Tokens:
        return Tokens(Motion(tracks), self.matcher.agreement(tracks, question), live)


def _batch(array: np.ndarray) -> Tensor:
    return torch.from_numpy(array)[None]


def _words(features: Tensor) -> Words:
    return Words(features[None], torch.ones(1, len(features), dtype=torch.bool))


def _decide(probabilities: np.ndarray) -> np.ndarray:
    """Doubt over which track is meant must not turn into "none".

    The likeliest track gets the belief that any of the leading few is meant, and those just behind it nearly as much.
    """
    leading = np.sort(probabilities)[-3:]
    if leading[-1] < _PLAUSIBLE:
        return probabilities
    any_is_meant = 1 - np.prod(1 - leading)
    return np.maximum(probabilities, any_is_meant * (probabilities / leading[-1]) ** 3)
