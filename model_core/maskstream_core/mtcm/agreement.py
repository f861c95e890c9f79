"""Measuring how each track fits a sentence's words, by its looks and by the name of its class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from maskstream_core.geometry import areas, intersections
from maskstream_core.interfaces import Appearance
from maskstream_core.mtcm.language import Language, Reading
from maskstream_core.mtcm.text import TextEncoder
from maskstream_core.mtcm.tokens import Agreement
from maskstream_core.table import TrackTable
from maskstream_core.weights import load_weights, save_weights

VOCABULARY_FILE = "vocabulary.safetensors"

_UNNAMED = "object"
_LEAST_SPREAD = 0.023
"""That of a clear crop's cosines with the common nouns. A blurred one has less, and must not gain by it."""
_LISTED = 0.95
"""The likeness from which a noun is taken to be one of the vocabulary's names."""
_HEAD_WORD = 0.9
"""How far an unlisted "stunt bike" is taken for a "bike"."""
_UNRELATED = 0.6


def _captions(phrases: Sequence[str]) -> list[str]:
    """SigLIP learned from captions, and reads a bare noun less well."""
    return [f"a photo of a {phrase}" for phrase in phrases]


@dataclass(frozen=True)
class Vocabulary:
    """Words embedded ahead of time, since doing so takes half a minute."""

    classes: Sequence[str]
    """The class that each of `names` belongs to."""
    names: np.ndarray
    """What things of each class are called, in the text encoder's space."""
    nouns: Sequence[str]
    """Common things and scenery."""
    meanings: np.ndarray
    """`nouns` in the appearance model's space."""

    @classmethod
    def embed(
        cls, names: Mapping[str, Sequence[str]], nouns: Sequence[str], encoder: TextEncoder, appearance: Appearance
    ) -> "Vocabulary":
        classes = [label for label, own in names.items() for _ in own]
        embedded = np.concatenate([encoder.names(own).numpy() for own in names.values()])
        return cls(classes, embedded, nouns, appearance.embed_texts(_captions(nouns)))

    def save(self, folder: Path) -> None:
        tensors = {"names": torch.from_numpy(self.names).half(), "meanings": torch.from_numpy(self.meanings).half()}
        save_weights(folder / VOCABULARY_FILE, "vocabulary", tensors, {"classes": self.classes, "nouns": self.nouns})

    @classmethod
    def load(cls, folder: Path, appearance: Appearance) -> "Vocabulary":
        """The nouns are embedded anew if `appearance` is not the model that embedded them."""
        tensors, words = load_weights(folder / VOCABULARY_FILE, "vocabulary")
        meanings = tensors["meanings"].float().numpy()
        (probe,) = appearance.embed_texts(_captions(words["nouns"][:1]))
        if probe.shape != meanings[0].shape or probe @ meanings[0] < 0.9:
            meanings = appearance.embed_texts(_captions(words["nouns"]))
        return cls(words["classes"], tensors["names"].float().numpy(), words["nouns"], meanings)


@dataclass(frozen=True)
class Question:
    """A sentence, ready to be put to any tracks."""

    reading: Reading
    meanings: np.ndarray
    """In the appearance model's space: the phrase, the sentence, the subject with what it lacks, and then the nouns."""
    names: np.ndarray
    """In the text encoder's space, the nouns: each subject, and the landmark if there is one."""
    likeness: np.ndarray
    """Of each of those to each name in the vocabulary."""


def _unmingled(tracks: TrackTable, fits: np.ndarray, likeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A bicycle's crop shows its rider too, and may look more like "a cyclist" than the rider's own.

    So where two tracks share their place and the subject names the class of one, that one gets the better of their
    (K, N) `fits`, and the other's class counts as unrelated.
    """
    fits, likeness, sizes = fits.copy(), likeness.copy(), areas(tracks.boxes)
    looked, named = tracks.embeddings.any(1), likeness > _HEAD_WORD - 0.01
    owned, firsts, lasts = np.flatnonzero((looked & named)[tracks.track]), tracks.first_rows, tracks.last_rows
    moments = tracks.keyframe[owned]
    for other in np.flatnonzero(looked & ~named) if len(owned) else ():
        row = firsts[other] + sizes[firsts[other] : lasts[other] + 1].argmax()
        beside = owned[moments == tracks.keyframe[row]]
        common = intersections(tracks.boxes[row, None], tracks.boxes[beside])[0]
        shares = common / np.maximum(sizes[row], sizes[beside])
        if shares.max(initial=0) > 0.2:
            pair = [other, tracks.track[beside[shares.argmax()]]]
            fits[:, pair], likeness[other] = np.sort(fits[:, pair]), min(likeness[other], _UNRELATED)
    return fits, likeness


class Matcher:
    def __init__(self, language: Language, vocabulary: Vocabulary, appearance: Appearance) -> None:
        self.language, self.vocabulary, self.appearance = language, vocabulary, appearance
        self.classes = np.array(vocabulary.classes)
        self.question = lru_cache(1024)(self._question)
        self._class = lru_cache(4096)(self._describe_class)

    def agreement(self, tracks: TrackTable, question: Question) -> Agreement:
        count = len(question.reading.subjects)
        # A blurred crop has a high cosine with every noun, so each track is its own yardstick.
        common = self.vocabulary.meanings @ tracks.embeddings.T
        fits = (question.meanings @ tracks.embeddings.T - common.mean(0)) / np.maximum(common.std(0), _LEAST_SPREAD)
        by_class = {label: self._likeness(question, label) for label in set(tracks.labels)}
        likeness = np.stack([by_class[label] for label in tracks.labels], 1)
        lacked, landmark = fits[2] - fits[3], fits[3 + count :].max(0, initial=0)
        own = np.array([fits[3 : 3 + count].max(0), fits[0], fits[1]])
        (subject, phrase, sentence), subject_class = _unmingled(tracks, own, likeness[:count].max(0))
        return Agreement(
            subject=subject,
            phrase=phrase,
            sentence=sentence,
            landmark=landmark,
            lacked=lacked,
            looked=np.count_nonzero(tracks.embeddings, axis=1) > 0,
            subject_class=subject_class,
            landmark_class=likeness[count:].max(0, initial=0),
            unnamed=np.array(tracks.labels) == _UNNAMED,
            known=max(question.likeness[:count].max(), likeness[:count].max()),
            anything=question.reading.cues["anything"],
        )

    def _question(self, sentence: str) -> Question | None:
        reading = self.language.read(sentence)
        if reading is None:
            return None
        nouns = [*reading.subjects, *filter(None, [reading.landmark])]
        with_lacked = f"{nouns[0]} with {reading.lacked}" if reading.lacked else nouns[0]
        phrase, *captions = _captions([reading.phrase, with_lacked, *nouns])
        meanings = self.appearance.embed_texts([phrase, f"a photo of {reading.sentence}", *captions])
        names, heads = self.language.encoder.names([*nouns, *(noun.split()[-1] for noun in nouns)]).chunk(2)
        whole, by_head = (part.numpy() @ self.vocabulary.names.T for part in (names, heads))
        likeness = np.where(whole.max(1, keepdims=True) < _LISTED, np.maximum(whole, _HEAD_WORD * by_head), whole)
        return Question(reading, meanings, names.numpy(), likeness)

    def _likeness(self, question: Question, label: str) -> np.ndarray:
        """A class that the vocabulary lacks, as a user's own segmenter may have, is known by its label alone."""
        own_name, other_names = self._class(label)
        likeness = np.maximum(question.names @ own_name, question.likeness[:, other_names].max(1, initial=0))
        return likeness * (label != _UNNAMED)

    def _describe_class(self, label: str) -> tuple[np.ndarray, np.ndarray]:
        return self.language.encoder.names([label])[0].numpy(), np.flatnonzero(self.classes == label)
