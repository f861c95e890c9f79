"""SigLIP: pictures and words in one space."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from maskstream_core.checkpoints import Checkpoint
from maskstream_core.models.pixels import Normalize, dead_leaves, resized
from maskstream_core.runtime import Network, Runtime
from maskstream_core.runtime.network import pretrained

_SIZE = (224, 224)
_TOKENS = 64


class SiglipVision(Network):
    free_axes: ClassVar = {"images": ()}
    int8_linear = r"/encoder/"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.normalize, self.model = Normalize((0.5,) * 3, (0.5,) * 3), pretrained("SiglipVisionModel", folder)

    def examples(self) -> list[tuple[Tensor, ...]]:
        return [(dead_leaves(0, _SIZE),)]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return (self.model(self.normalize(images)).pooler_output,)


class SiglipText(Network):
    free_axes: ClassVar = {"tokens": ()}
    int8_linear = r"/encoder/"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.model = pretrained("SiglipTextModel", folder)

    def examples(self) -> list[tuple[Tensor, ...]]:
        return [(torch.ones(1, _TOKENS, dtype=torch.long),)]

    def forward(self, tokens: Tensor) -> tuple[Tensor, ...]:
        return (self.model(tokens).pooler_output,)


class Siglip:
    """Each item runs alone: 8-bit ranges are measured over a batch, and no answer may depend on its company."""

    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._vision = runtime.load(SiglipVision, checkpoint, to_host=True)
        self._text = runtime.load(SiglipText, checkpoint, to_host=True)
        self._tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
        self.width: int = checkpoint.config()["text_config"].get("hidden_size", 768)
        self._meaning = lru_cache(1024)(self._read)

    def embed_crops(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        return np.stack([_unit(self._vision(resized(crop, _SIZE))[0]) for crop in crops])

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack([self._meaning(text) for text in texts])

    def _read(self, text: str) -> np.ndarray:
        *words, end = self._tokenizer.encode(text).ids
        # The model reads exactly 64 tokens, padded with its end token. A longer text is the mean of its pieces.
        pieces = [words[start : start + _TOKENS - 1] for start in range(0, max(len(words), 1), _TOKENS - 1)]
        return _unit(self._text(torch.tensor([piece + [end] * (_TOKENS - len(piece)) for piece in pieces]))[0])


def _unit(rows: Tensor) -> np.ndarray:
    return torch.nn.functional.normalize(rows.mean(0), dim=0).numpy()
