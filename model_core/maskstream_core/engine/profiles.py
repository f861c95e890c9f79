"""What each profile spends."""

from dataclasses import dataclass

from maskstream_core.types import ProfileName

TILE = 224
"""SAM's attention windows tile exactly at multiples of this; other sizes pay for padding."""


@dataclass(frozen=True)
class Profile:
    interval: float
    """Seconds of video between keyframes, while the picture changes at an ordinary rate."""
    live_interval: float
    """The same on a live stream, whose masks can be carried from one side only."""
    detector_pixels: int
    frame_tiles: int
    """The size, in tiles, at which SAM sees a whole frame."""
    closer_tiles: int
    """The same for a closer look."""
    closer_looks: int
    """How many of a frame's most prominent objects get a closer look when they are selected."""
    closer_looks_unselected: int
    """The same when everything is returned, and so each look is certain to be paid for."""
    slack: float
    """A carried object shares a look that is up to this many times as large as its own would be."""
    steadiness: float
    """A selected object's mask that overlaps its last one by less than this is drawn again, with memory."""
    fill_pixels: int
    """The size, at most, of the flow that carries one mask between a file's keyframes."""
    reach: int
    """How many keyframes back a selected object is followed, at most. Their pictures are held in memory."""
    portraits: int
    """How many crops of a prominent track SigLIP sees."""
    candidates: int
    """How many proposals on a frame SigLIP sees when a sentence has selected nothing."""


PROFILES: dict[ProfileName, Profile] = {
    "fast": Profile(0.7, 0.5, 230_000, 4, 4, 1, 0, 12, 0.0, 9_000, 2, 1, 3),
    "balanced": Profile(0.25, 0.15, 230_000, 6, 4, 3, 0, 4, 0.7, 14_000, 32, 2, 6),
    "accurate": Profile(0.08, 0.06, 400_000, 8, 6, 4, 1, 2, 0.85, 30_000, 32, 4, 16),
}
