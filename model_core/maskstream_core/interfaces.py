"""What the engine asks of its models. All of them may be called from several threads at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec
import numpy as np

from maskstream_core.patches import Patch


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
    """(Q, h, w) logits over the whole frame, from a segmenter that draws its own. Otherwise the outliner draws them."""


class Segmenter(Protocol):
    labels: tuple[str, ...]
    """The name of each of the C classes."""

    def queries(self, image: np.ndarray, size: tuple[int, int]) -> Queries:
        """Look at an RGB image, resized to `size` (height and width, multiples of 32)."""


class Memory(msgspec.Struct, frozen=True):
    """What an outliner keeps of an object on one frame. It is saved with the session, so it must stay small."""

    tokens: np.ndarray
    places: np.ndarray


@dataclass(frozen=True)
class Cue:
    """Where an object is, in fractions of the frame."""

    box: np.ndarray | None = None
    points: tuple[tuple[float, float, bool], ...] = ()
    """x, y, and whether the point lies on the object."""
    memories: tuple[Memory, ...] = ()
    """How it looked before: when it was known for sure, and then, if there is one, on the last keyframe."""
    near: np.ndarray | None = None
    """Where to look for it, when there is no box."""

    @property
    def region(self) -> np.ndarray | None:
        return self.near if self.box is None else self.box


@dataclass(frozen=True)
class Outlines:
    """K readings of one cue, the plainest first."""

    box: np.ndarray
    """The part of the frame that the logits cover."""
    logits: np.ndarray
    """(K, h, w)"""
    quality: np.ndarray
    """(K,) how good the model expects each to be, from 0 to 1."""
    presence: float = 1.0
    """For a cue with memories: the log-odds that the object is there at all."""
    context: Any = None
    """Whatever the outliner needs in order to `remember` one of them."""


class Outliner(Protocol):
    def view(self, image: np.ndarray, box: np.ndarray, size: tuple[int, int]) -> "View":
        """Take in the part of an RGB image under `box`, resized to `size`. This is the costly half."""

    def remember(self, drawn: Sequence[tuple[Outlines, Patch]]) -> list[Memory]:
        """A memory of each mask, as it lies in the picture that the outlines were drawn from."""


View = Callable[[Sequence[Cue]], list[Outlines]]


@dataclass(frozen=True)
class Tracks:
    """What is known of N tracks at T keyframes: all that a sentence is judged by."""

    ids: np.ndarray
    """(N,)"""
    labels: tuple[str, ...]
    """(N,) class names."""
    looks: np.ndarray
    """(N, D) unit vectors: the mean appearance of a few crops of each track. Zero for a track not looked at."""
    times: np.ndarray
    """(T,) seconds, unevenly spaced."""
    camera: np.ndarray
    """(T, 2, 3): the affine map, in fractions of the frame, that takes the background from keyframe t - 1 to t."""
    scores: np.ndarray
    """(T, N) confidence; 0 where the track is not visible."""
    boxes: np.ndarray
    """(T, N, 4): x0, y0, x1, y1 as fractions of the frame; 0 where the track is not visible."""
    aspect: float
    """The frame's width over its height."""


SelectorMemory = dict[str, np.ndarray]
SELECTED = 0.5


class Selector(Protocol):
    """Chooses tracks by language. A confidence above `SELECTED` selects."""

    def choose(self, tracks: Tracks, sentence: str) -> np.ndarray:
        """Judge a whole clip. Returns (N,) confidences."""

    def follow(self, memory: SelectorMemory, tracks: Tracks, sentence: str) -> tuple[SelectorMemory, np.ndarray]:
        """Judge a live stream at its newest keyframe, from a bounded window of the past.

        `memory` is what the last call for this sentence returned, or empty at first. It is kept in the session's
        state, so it must stay small.
        """


class Appearance(Protocol):
    """Pictures and words in one space, as unit vectors."""

    width: int
    """D"""

    def looks(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """Embed square RGB crops of any size. Returns (len(crops), D)."""

    def meanings(self, texts: Sequence[str]) -> np.ndarray:
        """Embed texts. Returns (len(texts), D)."""


@dataclass(frozen=True)
class Models:
    segmenter: Segmenter
    outliner: Outliner
    appearance: Appearance
    selector: Selector
    checkpoints: dict[str, str]
    """What to call each of them: "segmenter", "masks", "appearance" and "selector"."""
    fingerprint: str
    """Changes when embeddings or memories made by the old models would mean nothing to the new."""
    device: str = "cpu"
    parallelism: int = 2
    """How many threads should call them at once."""
