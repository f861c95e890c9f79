"""What the engine asks of its models. All of them may be called from several threads at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
import numpy as np

from maskstream_core.mask_batch import MaskBatch
from maskstream_core.table import TrackTable


@dataclass(frozen=True)
class Queries:
    """One frame's Q queries."""

    logits: np.ndarray
    """(Q, C + 1), the background last."""
    boxes: np.ndarray
    """(Q, 4): x0, y0, x1, y1 as fractions of the frame."""
    embeddings: np.ndarray
    """(Q, D), of any length; the gate normalises them."""
    masks: np.ndarray | None = None
    """(Q, h, w) logits over the whole frame, from a segmenter that makes its own. Otherwise the mask model does."""


class Segmenter(Protocol):
    labels: tuple[str, ...]
    """The name of each of the C classes."""

    def queries(self, image: np.ndarray, size: tuple[int, int]) -> Queries:
        """Detect objects in an RGB image, resized to `size` (height and width, multiples of 32)."""


class Memory(msgspec.Struct, frozen=True):
    """What a mask model keeps of an object on one frame. It is saved with the session, so it must stay small."""

    tokens: np.ndarray
    places: np.ndarray


@dataclass(frozen=True)
class MaskPrompt:
    """Where an object is, in fractions of the frame."""

    box: np.ndarray | None = None
    points: tuple[tuple[float, float, bool], ...] = ()
    """x, y, and whether the point lies on the object."""
    memories: tuple[Memory, ...] = ()
    """Of a mask that is known to be right, and then, if there is one, of the latest."""
    near: np.ndarray | None = None
    """Where to seek it, when there is no box."""

    @property
    def region(self) -> np.ndarray | None:
        return self.near if self.box is None else self.box


@dataclass(frozen=True)
class Prediction:
    """K candidate masks for one prompt, the plainest first."""

    window: np.ndarray
    """The part of the frame that the logits cover."""
    logits: np.ndarray
    """(K, h, w)"""
    quality: np.ndarray
    """(K,) how good the model expects each to be, from 0 to 1."""
    presence: float = 1.0
    """For a prompt with memories: the log-odds that the object is there at all."""
    features: Any = None
    """Whatever the model needs in order to `memorize` a mask in this window."""


MaskDecoder = Callable[[Sequence[MaskPrompt]], list[Prediction]]


class MaskModel(Protocol):
    def encode(self, image: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> MaskDecoder:
        """Take in the part of an RGB image under `box`, resized to `size`. This is the costly half."""

    def memorize(self, predictions: Sequence[Prediction], masks: MaskBatch[Any]) -> list[Memory]:
        """A memory of each mask, as it lies in its prediction's window."""


SelectorMemory = dict[str, np.ndarray]
SELECTED = 0.5


class Selector(Protocol):
    """Chooses tracks by language. A confidence above `SELECTED` selects."""

    def choose(self, tracks: TrackTable, sentence: str) -> np.ndarray:
        """Judge a whole clip. Returns (N,) confidences."""

    def follow(self, memory: SelectorMemory, tracks: TrackTable, sentence: str) -> tuple[SelectorMemory, np.ndarray]:
        """Judge a live stream at its newest keyframe, from a bounded window of the past.

        `memory` is what the last call for this sentence returned, or empty at first. It is kept in the session's
        state, so it must stay small.
        """


class Appearance(Protocol):
    """Pictures and words in one space, as unit vectors."""

    width: int
    """D"""

    def embed_crops(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """From square RGB crops of any size, (len(crops), D)."""

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """(len(texts), D)"""


@dataclass(frozen=True)
class Models:
    segmenter: Segmenter
    mask_model: MaskModel
    appearance: Appearance
    selector: Selector
    checkpoints: dict[str, str]
    """What to call each of them: "segmenter", "masks", "appearance" and "selector"."""
    fingerprint: str
    """Changes when embeddings or memories made by the old models would mean nothing to the new."""
    device: str = "cpu"
    parallelism: int = 2
    """How many threads should call them at once."""
