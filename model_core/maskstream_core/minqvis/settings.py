"""The tracker's settings: those that work with stock weights, and the paper's."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class TrackerSettings:
    gamma: float = 0.6
    """The gate: a query's foreground probability must pass this to start a track or to enter a memory."""
    delta: float = 0.3
    """A match's affinity must pass this."""
    scale: float = 26.0
    """Multiplies cosines before the softmax, which is otherwise nearly flat."""
    memory: Literal["both", "momentum", "history"] = "both"
    momentum: float = 0.87
    cache_size: int = 5

    colour: float = 0.6
    """The share of a cosine that comes from colour histograms rather than from the embedding."""
    beyond_paper: bool = True
    """Whether to use the motion prior, the test against a newcomer, doubtful queries and suppression."""
    doubt: float = 0.3
    """Queries between this and `gamma` may keep a track alive."""
    belief: float = 0.975
    """The most that is ever asked of a query's probability for it to count as a new object."""
    slack: float = 1.5
    """How far below that bar, in log-odds, a query still passes the gate."""
    certainty: float = 0.7
    """A track is given its id once its queries' margins over the bar add up to this."""
    faded: float = -1.3
    """A track whose recent margins average less than this is not reported."""
    floor: float = 0.41
    """The likeness, from 0 (strangers) to 1, below which looks count against a match."""
    patience: float = 10.0
    """Seconds for which a hidden track is remembered."""
    hidden_limit: int = 64
    """How many hidden tracks are remembered."""


PAPER = TrackerSettings(gamma=0.1, scale=1.0, colour=0.0, beyond_paper=False)
"""MiNQVIS as printed. It presumes a segmenter trained with the gate loss and VPCL."""
