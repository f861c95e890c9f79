"""The tuned numbers of prompting. One with no measurement beside it was set by eye."""

TILE = 224
"""SAM's attention windows tile exactly at multiples of this; other sizes pay for padding. A view is at least two tiles
each way: at 384 and 320 pixels, masks from true boxes lose 3 and 7 points of J&F."""

CLOSE_UP_SCALE = 1.4
"""A close-up is this many times as wide and high as its objects."""
CLOSE_UP_ASPECT = 0.6
"""Its shorter side is at least this share of its longer one."""
CLOSE_UP_LEAST = 0.2
"""And at least this share of the frame's shorter side."""
CLOSE_UP_MOST = 0.7
"""One that would cover more than this share of the frame is the whole frame."""
CLOSE_UP_MARGIN = 0.04
"""A box is in a close-up if it fits with this share of its size to spare."""
TOUCHING_MARGIN = 0.05
GROUP_GROWTH = 2.5
"""Objects within `TOUCHING_MARGIN` of another share its close-up, while that stays under this many times its area."""

BLEND_TEMPERATURE = 0.1
"""Candidates whose merits differ by about this are blended, which clears away the speckle of each."""
PLAIN_BONUS = 0.05
"""For a box, SAM's plain answer is preferred by this much to its three alternatives."""
MEMORY_QUALITY = 0.2
"""An object is taken to be absent when no candidate from memory is expected to be this good."""
MEMORY_AGREEMENT = 0.3
"""How much a candidate from memory gains by its IoU with the mask that flow expects."""
WHOLE_BONUS = 0.06
"""What a pointed candidate gains for each e-fold of area: people mostly mean the whole, not a part."""
BACKGROUND_AREA = 0.6
"""A pointed candidate that covers this share of the frame is the background."""
