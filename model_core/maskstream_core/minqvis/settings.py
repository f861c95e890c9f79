"""The tracker's settings: those for its learned scorers, and the paper's."""

from dataclasses import dataclass
from typing import Literal

AWAY_SECONDS = 2.5
"""An object that has left the frame by its own movement for so long gets a new id."""
NEAR_ITS_EXIT = 0.4
"""Before that, it comes back within this share of the frame. A look-alike elsewhere is someone else."""
EDGE = 0.03
"""A box this near to the frame's edge is on it."""


@dataclass(frozen=True)
class TrackerSettings:
    gamma: float = 0.1
    """The gate: a query's probability of being an object must pass this to start a track or to enter a memory."""
    delta: float = 0.5
    """A match must be likelier than this. In the paper, that is its affinity."""
    memory: Literal["both", "momentum", "history"] = "both"
    momentum: float = 0.87
    cache_size: int = 5

    beyond_paper: bool = True
    """Whether the learned scorers judge queries, matches and tracks, by place and time as well as looks."""
    scale: float = 1.0
    """Without them, this multiplies cosines before the softmax."""
    confirmed: float = 0.9
    """A track gets its id when it is this likely to be an object that no other track has."""
    faded: float = 0.5
    """Below this, it is not reported."""
    kept: float = 0.8
    """In a file, a track is returned if it is so likely on average."""
    patience: float = 10.0
    """Seconds for which a hidden track is remembered."""
    hidden_limit: int = 64
    """How many hidden tracks are remembered."""


PAPER = TrackerSettings(delta=0.3, beyond_paper=False)
"""MiNQVIS as printed. It presumes a segmenter trained with the gate loss and VPCL."""
