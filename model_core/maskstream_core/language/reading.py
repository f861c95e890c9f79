"""Running the text encoder and the reader on a sentence."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from maskstream_core.checkpoints import fingerprint
from maskstream_core.language.reader import CUES, Reader, Role
from maskstream_core.language.text import TextEncoder, split_words
from maskstream_core.types import ModelUnavailableError
from maskstream_core.weights import load_weights, own_or_shipped, save_weights

READER_FILE = "reader.safetensors"


@dataclass(frozen=True)
class Reading:
    words: list[str]
    features: Tensor
    """(L, C)"""
    tags: np.ndarray
    """(L, TAGS)"""

    @property
    def roles(self) -> np.ndarray:
        return self.tags[:, : len(Role)].argmax(1)

    @property
    def cues(self) -> dict[str, float]:
        """How surely some word speaks of each."""
        return dict(zip(CUES, self.tags[:, len(Role) :].max(0).tolist(), strict=True))

    def marked(self, cue: str) -> np.ndarray:
        """(L,) which words speak of it."""
        return self.tags[:, len(Role) + CUES.index(cue)] > 0.5

    def spans(self, role: Role) -> list[range]:
        """The runs of words that have a role: the sure ones in their order, then the doubtful."""
        return sorted(runs(self.roles == role), key=lambda run: -min(self.tags[run, role].max(), 0.8))


def runs(marks: np.ndarray) -> list[range]:
    groups = [list(run) for marked, run in groupby(range(len(marks)), key=lambda index: marks[index]) if marked]
    return [range(run[0], run[-1] + 1) for run in groups]


def word_features(encoded: Tensor, tags: Tensor) -> Tensor:
    """The paper's S. The tags are the louder part: unlike the encoder's features, they hold for unseen wordings."""
    return torch.cat([encoded / encoded.shape[-1] ** 0.5, 3 * tags], -1)


def save_reader(folder: Path, reader: Reader, text_folder: Path) -> None:
    save_weights(folder / READER_FILE, "reader", reader.state_dict(), {"text_model": fingerprint(text_folder)})


class Language:
    def __init__(self, text_folder: Path, weights: Path) -> None:
        tensors, config = load_weights(own_or_shipped(weights, READER_FILE), "reader")
        if config["text_model"] != fingerprint(text_folder):
            raise ModelUnavailableError(
                f"The selector in {weights} was trained with another text model than the one in {text_folder}. "
                "Set MASKSTREAM_TEXT_MODEL to the one that it was trained with."
            )
        self.encoder = TextEncoder(text_folder)
        self.reader = Reader(self.encoder.width).eval().requires_grad_(False)
        self.reader.load_state_dict(tensors)
        self.read = lru_cache(1024)(self._read)

    def _read(self, sentence: str) -> Reading | None:
        """None for a sentence with no word in it."""
        words = split_words(sentence)
        if not words:
            return None
        encoded, tags = self._tag(words)
        # Read again without "please find", so that it changes nothing at all.
        kept = [word for word, courtesy in zip(words, tags[:, Role.COURTESY], strict=True) if courtesy < 0.5]
        if kept and kept != words:
            words, (encoded, tags) = kept, self._tag(kept)
        return Reading(words, word_features(encoded, tags), tags.numpy())

    def _tag(self, words: list[str]) -> tuple[Tensor, Tensor]:
        (encoded,) = self.encoder.words([words])
        return encoded, _unnegated(self.reader.tags(encoded))


def _unnegated(tags: Tensor) -> Tensor:
    """Not to move is to be still, which MTCM has seen asked far more often."""
    negation, moves, still = (len(Role) + CUES.index(cue) for cue in ("not", "moves", "still"))
    if min(tags[:, negation].max().item(), tags[:, moves].max().item()) > 0.5:
        tags[:, still] = tags[:, moves]
        tags[:, [negation, moves]] = 0
    return tags
