"""This stage's tuned numbers, beside MiNQVIS's own. One with no measurement beside it was set by eye."""

CROP_SIDE = 224
"""SigLIP's input."""
CROP_MARGIN = 0.08
"""The share of a box's width and height that a crop shows around it."""
CROP_QUALITY = 95
"""Of the JPEG that a crop is kept as, at a third of the size of a PNG."""

LINK_GAP = 3.0
"""Seconds, at most, between the end of a track and the start of the one that it is linked to."""
LINK_DISTANCE = 0.7
"""How far apart they may be, in their own sizes, beyond one more for each second of the gap."""
LINK_GROWTH = 2.0
"""How many times as large as the other one may be."""
LINK_COSINE = 0.8
"""How alike their crops must be."""
LINK_COSINE_ACROSS_CLASSES = 0.87
"""Enough to overrule the class, which is often wrong for something half hidden."""
