"""Teaching the reader, on generated sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.nn.utils.rnn import pad_sequence

from maskstream_core.language.reader import Reader, Role
from maskstream_core.language.text import TextEncoder
from maskstream_core.mtcm.simulation.sentences import Sentence, tags_of

_CHUNK = 4096


class Tagged(NamedTuple):
    encoded: Tensor
    """(L, C), from the frozen text encoder."""
    tags: Tensor
    """(L, TAGS)"""


def encode(sentences: Sequence[Sentence], encoder: TextEncoder) -> list[Tagged]:
    """Run the encoder once for the whole of training. Half precision, a chunk at a time, keeps the result small."""
    bank = []
    for start in range(0, len(sentences), _CHUNK):
        chunk = sentences[start : start + _CHUNK]
        encoded = encoder.words([[word.text for word in sentence] for sentence in chunk])
        for words, sentence in zip(encoded, chunk, strict=True):
            bank.append(Tagged(words.half(), torch.from_numpy(tags_of(sentence)).half()))
    return bank


class Tagging(nn.Module):
    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader

    def forward(self, examples: list[Tagged]) -> dict[str, Tensor]:
        encoded, tags = (pad_sequence(list(part), batch_first=True).float() for part in zip(*examples, strict=True))
        present = tags.any(-1)
        roles, cues = self.reader(encoded, present.sum(1))
        true_roles, true_cues = tags[present].tensor_split([len(Role)], dim=1)
        return {
            "roles": cross_entropy(roles[present], true_roles, label_smoothing=0.01),
            "cues": binary_cross_entropy_with_logits(cues[present], true_cues, reduction="none").sum(1).mean(),
        }
