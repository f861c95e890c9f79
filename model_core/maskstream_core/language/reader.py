"""The reader: a small learned tagger that says what each word of a sentence is there for."""

from enum import IntEnum

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class Role(IntEnum):
    """In "please find the boy in red riding a bicycle", "boy" is the subject and "bicycle" the landmark."""

    OTHER = 0
    COURTESY = 1
    DETAIL = 2
    SUBJECT = 3
    LANDMARK = 4


CUES = (
    *("several", "narrow", "anything", "both", "not", "lacks", "first", "last", "second"),
    *("leftward", "rightward", "upward", "downward", "approaches", "recedes", "moves", "still", "active", "resting"),
    *("fast", "slow", "stops", "starts", "turns", "enters", "leaves", "stays", "alone", "together"),
    *("left", "right", "top", "bottom", "centre", "near", "far", "large", "small", "fastest", "slowest"),
    *("with", "beside", "above", "below", "left_of", "right_of", "follows", "precedes", "toward", "away", "except"),
)
"""What a word may speak of. MTCM learns what each of them asks of a track.

"lacks" marks every word of a clause that says what the subject has not, such as "without a helmet".
"""

DESCRIBING = frozenset({"several", "narrow", "anything", "both", "lacks", "except"})
"""The cues that say what is meant. The others say which."""

TAGS = len(Role) + len(CUES)
LACKS = len(Role) + CUES.index("lacks")


class Reader(nn.Module):
    def __init__(self, features: int, width: int = 96) -> None:
        super().__init__()
        self.embedding = nn.Sequential(nn.Dropout(0.2), nn.Linear(features, 2 * width), nn.GELU(), nn.Dropout(0.1))
        self.context = nn.LSTM(2 * width, width, batch_first=True, bidirectional=True)
        self.tagger = nn.Sequential(nn.Linear(4 * width, 2 * width), nn.GELU(), nn.Linear(2 * width, TAGS))

    def forward(self, words: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """From (B, L, features), the logits of each word's one role and of its cues, which are independent."""
        alone = self.embedding(words)
        packed, _ = self.context(pack_padded_sequence(alone, lengths.cpu(), batch_first=True, enforce_sorted=False))
        in_context, _ = pad_packed_sequence(packed, batch_first=True)
        logits = self.tagger(torch.cat([alone, in_context], -1))
        # Nearly every cue is absent from nearly every word, so that is where learning starts.
        return logits[..., : len(Role)], logits[..., len(Role) :] - 5

    def tags(self, words: Tensor) -> Tensor:
        """(L, TAGS) probabilities for one sentence: the roles, then the cues."""
        roles, cues = self(words[None], torch.tensor([len(words)]))
        return torch.cat([roles[0].softmax(-1), cues[0].sigmoid()], -1)
