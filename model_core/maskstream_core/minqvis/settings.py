"""The tracker's settings: those that work with stock weights, and the paper's."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TrackerSettings:
    gamma: float = 0.6
    """The gate: a query's foreground probability must pass this to start a track or to enter a memory."""
    delta: float = 0.3
    """A match's affinity must pass this."""
    scale: float = 20.0
    """Multiplies cosines before the softmax, which is otherwise nearly flat."""
    memory: Literal["both", "momentum", "history"] = "both"
    momentum: float = 0.8
    cache_size: int = 5

    beyond_paper: bool = True
    """Whether to use all that follows: the motion prior, similarity floors, doubtful queries and suppression."""
    doubt: float = 0.15
    """Queries between this and `gamma` may keep a track alive."""
    certainty: float = 0.5
    """A track is given its id once the sum of its scores' excess over 0.45 passes this."""
    floor: float = 0.45
    """The least cosine for a match where the track was expected."""
    return_floor: float = 0.68
    """The least cosine for a match with a track that has been hidden."""
    cut_floor: float = 0.86
    """The least cosine for a match across a scene cut."""
    patience: float = 10.0
    """Seconds for which a hidden track is remembered."""
    hidden_limit: int = 64
    """How many hidden tracks are remembered."""


PAPER = TrackerSettings(gamma=0.1, scale=1.0, beyond_paper=False, certainty=-1.0)
"""MiNQVIS as printed. It presumes a segmenter trained with the gate loss and VPCL."""
