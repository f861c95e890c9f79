"""What each profile spends."""

from dataclasses import dataclass, replace

from maskstream_core.types import ProfileName


@dataclass(frozen=True, kw_only=True)
class Profile:
    interval: float
    """Seconds of video between keyframes, while the picture changes at an ordinary rate."""
    live_interval: float
    """The same on a live stream, whose masks can be warped from one side only."""
    detector_pixels: int
    crops_per_track: int
    """How many crops of a prominent track are embedded."""
    search_interval: float
    """Seconds of video, at least, between the keyframes that are searched for what no track covers."""
    proposals: int
    """How many of a subject's proposals on such a keyframe are looked at, at most."""
    frame_tiles: int
    """The size, in tiles, at which SAM sees a whole frame."""
    close_up_tiles: int
    """The same for a close-up."""
    close_ups: int
    """How many of a frame's most prominent objects get a close-up when a sentence chooses them."""
    close_ups_without_sentences: int
    """The same when everything is returned, and so each close-up is certain to be paid for."""
    close_up_slack: float
    """An object with no detection shares a close-up that is up to this many times as large as its own would be."""
    steady_iou: float
    """A chosen object's mask that overlaps its last one by less than this is made again, with memory."""
    flow_pixels: int
    """The size, at most, of the flow that warps one mask between a file's keyframes."""
    backward_keyframes: int
    """How far a chosen object is followed backwards, at most. These keyframes' pictures are held in memory."""


PROFILES: dict[ProfileName, Profile] = {
    "fast": Profile(
        interval=0.7,
        live_interval=0.5,
        detector_pixels=230_000,
        crops_per_track=1,
        search_interval=2.5,
        proposals=3,
        frame_tiles=4,
        close_up_tiles=4,
        close_ups=1,
        close_ups_without_sentences=0,
        close_up_slack=12,
        steady_iou=0.0,
        flow_pixels=9_000,
        backward_keyframes=2,
    ),
    "balanced": Profile(
        interval=0.25,
        live_interval=0.15,
        detector_pixels=230_000,
        crops_per_track=2,
        search_interval=1.2,
        proposals=6,
        frame_tiles=6,
        close_up_tiles=4,
        close_ups=3,
        close_ups_without_sentences=0,
        close_up_slack=4,
        steady_iou=0.7,
        flow_pixels=14_000,
        backward_keyframes=32,
    ),
    "accurate": Profile(
        interval=0.08,
        live_interval=0.06,
        detector_pixels=400_000,
        crops_per_track=4,
        search_interval=0.6,
        proposals=16,
        frame_tiles=8,
        close_up_tiles=6,
        close_ups=4,
        close_ups_without_sentences=1,
        close_up_slack=2,
        steady_iou=0.85,
        flow_pixels=30_000,
        backward_keyframes=32,
    ),
}

REDACTING: dict[ProfileName, Profile] = {
    **dict.fromkeys(("fast", "balanced"), replace(PROFILES["balanced"], search_interval=0.45, proposals=16)),
    "accurate": replace(PROFILES["accurate"], search_interval=0.3),
}
"""For a blur, no profile saves time by missing things."""
