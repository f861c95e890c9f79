"""This stage's tuned numbers. One with no measurement beside it was set by eye."""

UNASKED_SECONDS = 0.4
"""How long an object that nobody asked for is propagated without a detection."""
SEEK_SECONDS = 0.5
"""How long one that was asked for is sought after it has vanished. The detector may bring it back later."""
SEEK_UNKNOWN_SECONDS = 4.0
"""The same for one of a class that the detector does not know."""
SLIVER = 0.004
"""A mask on the frame's edge that fills less of it needs the detector's word."""

FLOW_TRUSTED_IOU = 0.3
FLOW_MARGIN = 0.08
"""If flow has kept an object's box to this IoU with the last, it is sought there, with this margin."""
SEEK_MARGIN = 0.1
"""Otherwise it is sought around both boxes, with this one."""
ROAMING_MARGIN = 0.05
"""The share of the frame by which the search for a hidden object of no known class widens on each keyframe."""
CUT_OFF_MARGIN = 0.25
"""A mask that runs off its window is made again in one that is wider by this."""
SHRED_SHARE = 0.25
"""A piece of a warped mask below this share of the largest is a shred that flow left on the background."""

MEMORY_SECONDS = 1.0
"""How old a memory may get while detections give its object's masks."""
ANCHOR_FADE_SECONDS = 2.0
"""An anchor's merit falls by e in this time, so that a recent mask can replace it."""
SEED_QUALITY = 0.7
"""Stands in for SAM's own estimate, for a mask that came ready-made."""

STAND_IN_IOU = 0.5
"""A new track that overlaps a missed object's expected box by this much is that object under another key."""
NEIGHBOUR_IOU = 0.6
"""A propagated mask whose box overlaps a known neighbour's by this much has slid onto the neighbour."""
APART_IOU = 0.3
"""A track that overlaps a found object by more may be its whole or its holder, and is no neighbour."""
DUPLICATE_IOU = 0.6
"""Of two masks that overlap by this much, the lesser is hidden."""
PROMPT_MASK_IOU = 0.7
PROMPT_BOX_IOU = 0.75
"""A prompt means an object that already has an id if it overlaps its mask, or its detection's box, by this much."""
MASK_LOGIT = -0.25
"""A pixel is returned above this. Warping and blending wear thin parts away, and at 0, J&F is about 0.4 lower."""
CONTAINED_SHARE = 0.6
"""An object with this share inside another, as a tie has, keeps all of its pixels."""

BACKWARD_FRAMES = 500
"""How many frames an object is followed backwards, at most. They are held in memory, at up to 0.5 MB each."""
SHARED_VIEWS = 8
"""Views that are encoded on the way back are kept for the way forward on this many keyframes, at 3 to 7 MB each."""

WARP_LOGIT = 3.0
"""Logits beyond this count no more, so that neither keyframe wins a pixel by confidence alone."""
MISMATCH_FLOOR = 3.0
"""Grey levels. Each pixel believes the keyframe whose flow matches it better, which is worth 4 points of J&F."""
LONE_SHARE = 0.45
"""An object that is on one keyframe only is shown while that keyframe has this share of the say."""
PATH_MARGIN = 0.24
LONE_PATH_MARGIN = 0.8
PATH_PIXELS = 12
"""A travelling crop is larger than its object by one of those shares of its size, and by these pixels."""
PATH_GROWTH = 2.0
"""How many times it may grow or shrink between two keyframes."""
