"""What the engine asks of its models. All of them may be called from several threads at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec
import numpy as np

from maskstream_core.language.subject import Subject
from maskstream_core.mask_batch import MaskBatch
from maskstream_core.minqvis.scorers import Scorers, shipped_scorers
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


class Look(msgspec.Struct, frozen=True):
    """How something looks, from one crop of it or the mean of a few."""

    embedding: np.ndarray
    """(D,) a unit vector."""
    colours: np.ndarray
    """As `colour_shares` gives them."""
    side: float
    """The crop's longer side, in pixels."""
    head: np.ndarray | None = None
    """The embedding of its upper part, if a sentence asks what is worn there."""
    crops: dict[int, np.ndarray] = {}
    """In a file: each crop's own embedding, by its frame's index."""


@dataclass(frozen=True)
class Regions:
    """All that an open-vocabulary detector makes of a picture before it is told what to seek."""

    boxes: np.ndarray
    """(Q, 4)"""
    embeddings: np.ndarray
    """(Q, D). A product with a phrase's query is the logit that the box shows it."""


class RegionModel(Protocol):
    def regions(self, image: np.ndarray) -> Regions: ...

    def query(self, phrase: str) -> np.ndarray:
        """(D,)"""


class Proposals(msgspec.Struct, frozen=True):
    """The boxes on one picture that may show a subject, the likeliest first."""

    boxes: np.ndarray
    logits: np.ndarray
    features: np.ndarray
    """(N, F): whatever else the grounder needs in order to judge them."""

    def where(self, kept: np.ndarray) -> "Proposals":
        return Proposals(self.boxes[kept], self.logits[kept], self.features[kept])


class Grounder(Protocol):
    """Says what a sentence asks for, and whether something is that. Its odds are log-odds. A look may be None."""

    def read(self, sentence: str) -> tuple[Subject, ...]:
        """The sentence means all of these."""

    def propose(self, image: np.ndarray, subjects: Sequence[Subject]) -> list[Proposals]:
        """For each subject. This is costly, and hardly more so for many than for one."""

    def locate(self, image: np.ndarray, kinds: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
        """(Q, 4) boxes, and (Q, kinds) logits that each shows a kind, given by its names. As costly as `propose`."""

    def recognise(
        self, subject: Subject, proposals: Proposals, best: float, is_owned: np.ndarray, looks: Sequence[Look | None]
    ) -> np.ndarray:
        """(N,) odds that each is what the noun names.

        `best` is the highest logit that any picture has given, and `is_owned` says which lie on a likely whole.
        """

    def confirm(self, labels: Sequence[str], scores: np.ndarray, looks: Sequence[Look | None]) -> np.ndarray:
        """(N,) odds that each track is of the class that the segmenter gave it, with that mean score."""

    def check(self, subject: Subject, looks: Sequence[Look | None]) -> np.ndarray:
        """(N, details): how far each look raises the odds that each detail holds. 0 if it cannot tell."""


SelectorMemory = dict[str, np.ndarray]
SELECTED = 0.5


class Selector(Protocol):
    """Says which of the tracks that fit a subject are meant. A confidence above `SELECTED` selects.

    `odds` are each track's of fitting, against the best's 0. They are minus infinity for one that is only a landmark.
    """

    def choose(self, tracks: TrackTable, subject: Subject, odds: np.ndarray) -> np.ndarray:
        """Judge a whole shot. Returns (N,) confidences."""

    def follow(
        self, memory: SelectorMemory, tracks: TrackTable, subject: Subject, odds: np.ndarray
    ) -> tuple[SelectorMemory, np.ndarray]:
        """Judge a live stream at its newest keyframe, from a bounded window of the past.

        `memory` is what the last call for this subject returned, or empty at first. It is kept in the session's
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
    grounder: Grounder
    selector: Selector
    checkpoints: dict[str, str]
    """What to call each of them: "segmenter", "masks", "appearance", "grounding", "text" and "selector"."""
    fingerprint: str
    """Changes when embeddings or memories made by the old models would mean nothing to the new."""
    device: str = "cpu"
    parallelism: int = 2
    """How many threads should call them at once."""
    scorers: Scorers = field(default_factory=shipped_scorers)
    """The tracker's."""
