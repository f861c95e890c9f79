"""This stage's tuned numbers. One with no measurement beside it was set by eye. Logits are the region model's."""

VIEW_PIXELS = 520_000
"""The size at which the detector sees a frame, or a tile of one."""
TILE_SLACK = 1.3
TILE_OVERLAP = 0.15
"""A frame with over `TILE_SLACK` times those pixels is also cut into tiles, which overlap by this share."""
TILE_SECONDS = 0.75
"""How often tiles are searched, beside each shot's first frame."""
CUT_OFF = 0.01
"""A box this near to a tile's inner edge is a piece of something."""
TILE_SHARE = 1 / 3
"""A tile holds at most about this share of the frame."""
SMALL = 0.015
CROWD = 5
"""A tile with so many detections under that share of the frame is searched, and checked, whatever the frame's size."""

DOUBTFUL = 0.4
"""A detection counts from this score. The least for the owner of a face in `privacy` is 0.54."""
LIKELY = 0.7
"""From this score, an owner whose part is not found has it hidden where it must be."""
SURE = 0.9
SAME_IOU = 0.55

MOST_OWNERS = 96
"""Beyond these, the least sure have the place where the part must be hidden, unseen."""
LEAST_OWNER = 24
"""Pixels along its longer side. In a smaller owner, no part is sought, and the place where it must be is hidden."""
FOUND = -2.0
"""From this logit a box shows the part, wherever it lies."""
FOUND_IN_A_CROWD = -3.6
"""The same when a crowded tile is checked, where most of what looks a little like a face is one."""
HOPELESS = -5.5
"""Down to this, an owner's best box is hidden."""
HOPELESS_ON_A_DOUBT = (-5.5, -3.0)
"""The same for a doubtful owner, between `OWNER_SIDES`. A large one with no sign of the part is a false detection."""
OWNER_SIDES = (80, 320)
PLACED = (-2.5, -5.5)
"""Below this, so is the place where the part must be. It runs between those sizes of owner, in pixels."""
SAME_PART_IOU = 0.4
PART_MARGIN = 0.04
WHOLE_MARGIN = 0.03
"""What a cover has around a part or a whole, as a share of its size. The export adds its own."""
HIDDEN_SHARE = 0.7
"""A box with this share under a cover is hidden already."""
BLOB_SHARE = 0.2
"""On a blurred frame, a box that holds a cover of this share of its size answers to the blur itself."""
LARGEST_LEFTOVER = 0.5
"""On a blurred frame, a box over more of the picture answers to the scene."""

GUESS = 0.3
"""The score of a cover that rests on no sighting of its own."""

CARRY_SECONDS = 2.0
WEAK_CARRY_SECONDS = 0.5
"""How long a cover follows flow, each way, with no sighting: if it was sure and still looks the same, and if not."""
STILL_ALIKE = 0.5
"""The correlation of what a cover held with what it holds a keyframe later."""
CARRY_GROWTH = 0.1
"""By this share of its size each second, for a change of scale and for drift."""
LINK_DISTANCE = 1.0
LINK_IOU = 0.5
"""A spot goes on from a cover within that many of its sizes. If only one is on a track, they must overlap by this."""
LIVE_PIXELS = 100_000
"""The size of the picture that a stream's state keeps for flow."""

OUTLINE_SLACK = 0.1
OUTLINED_SHARE = 0.97
"""A large object is hidden by its outline alone, if this share of its cover lies within that slack of the outline."""
SAME_AS_BOX = 0.6
"""A caller's box means the track that it overlaps by this much."""
