"""From a sentence to all that MTCM needs of it: word features, and the nouns and phrases to compare tracks with."""

from dataclasses import dataclass
from itertools import compress, groupby
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from maskstream_core.checkpoints import fingerprint
from maskstream_core.mtcm.reader import CUES, LACKS, Reader, Role
from maskstream_core.mtcm.text import TextEncoder, split_words
from maskstream_core.types import ModelUnavailableError
from maskstream_core.weights import load_weights, save_weights

READER_FILE = "reader.safetensors"


@dataclass(frozen=True)
class Reading:
    features: Tensor
    """(L, C)"""
    subjects: tuple[str, ...]
    """One noun, or several for "the man and the dog"."""
    phrase: str
    """The subject with the details that it has."""
    sentence: str
    """All but what the subject lacks. SigLIP cannot read a negation: to it, "without a hat" asks for a hat."""
    lacked: str
    """What the subject is said not to have, or nothing."""
    landmark: str | None
    cues: dict[str, float]


def word_features(encoded: Tensor, tags: Tensor) -> Tensor:
    """The paper's S. The tags are the louder part: unlike the encoder's features, they hold for unseen wordings."""
    return torch.cat([encoded / encoded.shape[-1] ** 0.5, 3 * tags], -1)


def save_reader(folder: Path, reader: Reader, text_folder: Path) -> None:
    save_weights(folder / READER_FILE, "reader", reader.state_dict(), {"text_model": fingerprint(text_folder)})


class Language:
    def __init__(self, text_folder: Path, weights: Path) -> None:
        tensors, config = load_weights(weights / READER_FILE, "reader")
        if config["text_model"] != fingerprint(text_folder):
            raise ModelUnavailableError(
                f"The selector in {weights} was trained with another text model than the one in {text_folder}. "
                "Set MASKSTREAM_TEXT_MODEL to the one that it was trained with."
            )
        self.encoder = TextEncoder(text_folder)
        self.reader = Reader(self.encoder.width).eval().requires_grad_(False)
        self.reader.load_state_dict(tensors)

    def read(self, sentence: str) -> Reading | None:
        """None for a sentence with no word in it."""
        words = split_words(sentence)
        if not words:
            return None
        encoded, tags = self._tag(words)
        # Read again without "please find", so that it changes nothing at all.
        kept = [word for word, courtesy in zip(words, tags[:, Role.COURTESY], strict=True) if courtesy < 0.5]
        if kept and kept != words:
            words, (encoded, tags) = kept, self._tag(kept)

        beliefs = tags[:, : len(Role)].numpy()
        cues = dict(zip(CUES, tags[:, len(Role) :].amax(0).tolist(), strict=True))
        roles = beliefs.argmax(1)
        roles[beliefs[:, Role.SUBJECT].argmax()] = Role.SUBJECT
        subjects = _spans(words, roles, beliefs, Role.SUBJECT)
        denied = (tags[:, LACKS].numpy() > 0.5) & (roles != Role.SUBJECT)
        return Reading(
            features=word_features(encoded, tags),
            subjects=tuple(subjects if cues["both"] > 0.5 else subjects[:1]),
            phrase=" ".join(compress(words, ~denied & np.isin(roles, [Role.SUBJECT, Role.DETAIL]))),
            sentence=" ".join(compress(words, ~denied)),
            lacked=" ".join(compress(words, denied & np.isin(roles, [Role.DETAIL, Role.LANDMARK]))),
            landmark=next(iter(_spans(words, roles, beliefs, Role.LANDMARK)), None),
            cues=cues,
        )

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


def _spans(words: list[str], roles: np.ndarray, beliefs: np.ndarray, role: Role) -> list[str]:
    """The runs of words that have a role: the sure ones in their order, then the doubtful."""
    runs = [list(run) for found, run in groupby(range(len(words)), key=lambda index: roles[index]) if found == role]
    runs.sort(key=lambda run: -min(beliefs[run, role].max(), 0.8))
    return [" ".join(words[index] for index in run).removesuffix("'s") for run in runs]
