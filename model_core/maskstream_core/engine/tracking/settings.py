"""This stage's tuned numbers, beside MiNQVIS's own. One with no measurement beside it was set by eye."""

CROP_SIDE = 224
"""SigLIP's input."""
CROP_MARGIN = 0.08
"""The share of a box's width and height that a crop shows around it."""
CROP_QUALITY = 95
"""Of the JPEG that a crop is kept as, at a third of the size of a PNG."""

TORN = 0.5
"""The detector is torn between two classes, such as car and truck, if one has this much of the other's votes."""
NEARLY = 0.9
"""What such a second class counts for beside a detection's first."""

LINK_GAP = 10.0
"""Seconds, at most, between the end of a piece and the start of the one that it is joined to."""
LINK_KEYFRAMES = 40
"""So many of a chapter's last keyframes are kept for the next."""

FAST_STEP = 1.5
WORTH_A_KEYFRAME = 0.002
"""A keyframe is added for a doubtful object that moves by so many of its sizes between two, and fills this share."""
