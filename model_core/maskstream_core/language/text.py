"""The frozen text encoder."""

import re
import threading
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoTokenizer

from maskstream_core.runtime.network import pretrained

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_LOST_APOSTROPHE = re.compile(r"(?<=\w) s\b")
_BATCH = 64


def split_words(sentence: str) -> list[str]:
    """A sentence without its capitals and punctuation."""
    text = unicodedata.normalize("NFKC", sentence).casefold().replace("\u2019", "'")
    return _WORD.findall(_LOST_APOSTROPHE.sub("'s", text))


class TextEncoder:
    """A BERT-like model that gives one feature for each word."""

    def __init__(self, folder: Path) -> None:
        self.model = pretrained("AutoModel", folder).requires_grad_(False)
        self.tokenizer = AutoTokenizer.from_pretrained(folder, add_prefix_space=True)
        self.width: int = self.model.config.hidden_size
        # The tokenizer changes its own padding settings on each call.
        self.lock = threading.Lock()

    def words(self, sentences: Sequence[Sequence[str]]) -> list[Tensor]:
        """(L, width) for each sentence. The layers are averaged: the last has the gist, but little of the grammar."""
        features = {}
        by_length = sorted(range(len(sentences)), key=lambda index: len(sentences[index]))
        for start in range(0, len(sentences), _BATCH):
            batch = by_length[start : start + _BATCH]
            layers, pooling = self._encode([sentences[index] for index in batch])
            for index, words in zip(batch, pooling(torch.stack(layers).mean(0)), strict=True):
                features[index] = nn.functional.layer_norm(words[: len(sentences[index])], (self.width,))
        return [features[index] for index in range(len(sentences))]

    def names(self, names: Sequence[str]) -> Tensor:
        """(len(names), width) unit vectors, close for names that mean the same."""
        layers, pooling = self._encode([["a", *split_words(name)] for name in names])
        return nn.functional.normalize(pooling(layers[-1]).sum(1), dim=-1)

    def _encode(self, sentences: Sequence[Sequence[str]]) -> tuple[tuple[Tensor, ...], Callable[[Tensor], Tensor]]:
        """Every layer's (rows, pieces, width), and what averages such a layer to (sentences, words, width).

        A sentence with more pieces than the model reads takes several rows. In Korean, 250 characters are enough.
        """
        limit = min(self.model.config.max_position_embeddings, self.tokenizer.model_max_length)
        overflow = {"truncation": True, "max_length": limit, "return_overflowing_tokens": True}
        with self.lock:
            pieces = self.tokenizer(sentences, is_split_into_words=True, padding=True, return_tensors="pt", **overflow)
        sentence_of_row = pieces.pop("overflow_to_sample_mapping")
        owners = torch.tensor([[-1 if word is None else word for word in row.word_ids] for row in pieces.encodings])
        shares = (owners[:, None] == torch.arange(max(map(len, sentences)))[:, None]).float()

        def by_sentence(rows: Tensor) -> Tensor:
            return rows.new_zeros(len(sentences), *rows.shape[1:]).index_add(0, sentence_of_row, rows)

        shares /= by_sentence(shares.sum(-1, keepdim=True)).clamp(min=1)[sentence_of_row]
        return self.model(**pieces, output_hidden_states=True).hidden_states, lambda layer: by_sentence(shares @ layer)
