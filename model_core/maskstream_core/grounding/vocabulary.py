"""Words embedded ahead of time, since doing so takes a minute. Nothing in it is trained."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from maskstream_core.interfaces import Appearance, RegionModel
from maskstream_core.language import nouns
from maskstream_core.language.subject import ZONES
from maskstream_core.weights import load_weights, save_weights

VOCABULARY_FILE = "words.safetensors"

_LEAST_SPREAD = 0.023
"""That of a clear crop's cosines with the common nouns. A blurred one has less, and must not gain by it."""
_SYNONYM = 0.65
"""Between queries, "cat" has 0.85 with "kitten" and 0.55 with "dog". SigLIP's 0.97 and 0.93 would not tell."""
_SAME = 0.98
"""A model that embeds a word as closely as this to the vocabulary's is the one that made it."""
_COLOURED = {
    "whole": [f"{{}} {noun}" for noun in ("car", "dog", "cup", "bag", "chair", "bird", "box")],
    "head": ["person wearing a {} hat", "person wearing a {} helmet", "person with {} hair"],
    "torso": ["person wearing a {} shirt", "man in a {} jacket", "woman in a {} dress"],
    "legs": ["person wearing {} pants", "person wearing {} shorts"],
    "anywhere": ["box with a {} lid", "car with {} stripes", "dog with a {} collar"],
}
"""What a colour does to these captions, on average, serves for any other as well as its own eleven captions would."""


def caption(phrase: str) -> str:
    """Both models learned from captions, and read a bare noun less well."""
    return f"a photo of a {phrase}"


def meanings_of(appearance: Appearance, phrases: Sequence[str]) -> np.ndarray:
    return appearance.embed_texts([caption(phrase) for phrase in phrases])


@dataclass(frozen=True)
class Vocabulary:
    names: list[str]
    meanings: np.ndarray
    """Of `names`, in the appearance model's space."""
    colours: np.ndarray
    """(zones, colours, D) directions there."""
    queries: np.ndarray
    """Of `names`, in the region model's."""
    common: np.ndarray
    """The meanings of the common nouns."""

    @classmethod
    def embed(cls, appearance: Appearance, regions: RegionModel) -> "Vocabulary":
        return cls._of(nouns.ALL, *_meanings(nouns.ALL, appearance), _queries(nouns.ALL, regions))

    @classmethod
    def load(cls, path: Path, appearance: Appearance, regions: RegionModel) -> "Vocabulary":
        """The words are embedded anew by a model that is not the one that embedded them."""
        tensors, config = load_weights(path, "words")
        names = config["names"]
        meanings, colours, queries = (tensors[key].float().numpy() for key in ("meanings", "colours", "queries"))
        if not _agree(meanings_of(appearance, names[:1])[0], meanings[0]):
            meanings, colours = _meanings(names, appearance)
        if not _agree(_queries(names[:1], regions)[0], queries[0]):
            queries = _queries(names, regions)
        return cls._of(names, meanings, colours, queries)

    @classmethod
    def _of(cls, names: list[str], meanings: np.ndarray, colours: np.ndarray, queries: np.ndarray) -> "Vocabulary":
        return cls(names, meanings, colours, queries, meanings[np.isin(names, nouns.COMMON)])

    def save(self, folder: Path) -> None:
        tensors = {key: torch.from_numpy(getattr(self, key)).half() for key in ("meanings", "colours", "queries")}
        save_weights(folder / VOCABULARY_FILE, "words", tensors, {"names": self.names})

    def among(self, names: Collection[str]) -> np.ndarray:
        """Which of its names are among these."""
        wanted = set(names)
        return np.array([name in wanted for name in self.names])

    def of(self, names: Collection[str]) -> np.ndarray:
        """The meanings of those of `names` that it has."""
        return self.meanings[self.among(names)]

    def unlike(self, query: np.ndarray) -> np.ndarray:
        """Which of its names mean something else than a query does."""
        return self.queries[:, :-1] @ query[:-1] < _SYNONYM

    def fits(self, meanings: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
        """(meanings, embeddings) cosines, in standard deviations above each embedding's with the common nouns.

        A blurred crop has a high cosine with every noun, so each is its own yardstick. The right name for a clear crop
        gets 3 to 6, a wrong one seldom over 2.5, and an embedding of zeros 0.
        """
        common = self.common @ embeddings.T
        return (meanings @ embeddings.T - common.mean(0)) / np.maximum(common.std(0), _LEAST_SPREAD)


def _meanings(names: Sequence[str], appearance: Appearance) -> tuple[np.ndarray, np.ndarray]:
    def directions(forms: Sequence[str]) -> np.ndarray:
        coloured = np.mean([meanings_of(appearance, [form.format(own) for own in nouns.COLOURS]) for form in forms], 0)
        return coloured - coloured.mean(0)

    return meanings_of(appearance, names), np.array([directions(_COLOURED[zone]) for zone in ZONES])


def _queries(names: Sequence[str], regions: RegionModel) -> np.ndarray:
    return np.array([regions.query(caption(name)) for name in names])


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and bool(one @ other > _SAME * np.linalg.norm(one) * np.linalg.norm(other))
