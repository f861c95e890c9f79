"""This stage's tuned numbers. One with no measurement beside it was set by eye. Differences are in grey levels."""

THUMBNAIL_PIXELS = 26_000
"""The size at which the whole frame's flow is found."""
HELD_PIXELS = 520_000
"""The size, at most, at which a file's frames wait for their masks."""
NOISE = 8
"""Pictures that differ by no more than this anywhere, once smoothed, have not moved."""

LONGEST_SEGMENT = 50
"""Frames from one keyframe to the next, at most. It bounds what a file holds in memory."""
LONGEST_WAIT = 4.0
"""Seconds between keyframes when nothing moves."""
LONGEST_WAIT_TO_REDACT = 0.6
"""The same for a blur: someone who is far away, or in the dark, moves too few pixels to count."""
MOVING_DIFFERENCE = 12
"""Flow counts as activity only where the picture has changed by this much."""
BUSY_SHIFT = 3
"""A shift of this many of the thumbnail's pixels is ordinary activity. Less earns a longer wait."""
BUSY_MISMATCH = 120
"""So is a change of this size that flow does not explain."""
EARLY_SHARE = 0.6
"""After this share of the interval, wild movement gets its keyframe early."""
WILD_MISMATCH = 25
WILD_AREA = 0.2
"""Movement is wild when flow is off by `WILD_MISMATCH` on this share of the picture."""

CUT_DIFFERENCE = 14
"""The mean difference between two frames below which they are of one shot."""
CUT_CORRELATION = 0.4
"""Above that, they are of two shots if their detail, after flow, correlates no better than this."""

CAMERA_TOLERANCE = 1.0
"""Pixels of the thumbnail by which a point may be off and still count as background."""
BOX_RIM = 0.2
"""The share of a box, on each side, that is taken for background when flow moves the box."""
