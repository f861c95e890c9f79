"""This stage's tuned numbers. One with no measurement beside it was set by eye."""

BUDGET_SECONDS = 4.0
SPARE_TRACKS = 5
"""In each `BUDGET_SECONDS` of a file, this many tracks are embedded, and two more for each of a profile's crops."""
LEADING_SHARE = 1 / 3
LEADING_RANK = 0.5
"""Among the first `LEADING_SHARE` of those, one at least this prominent beside its company gets all of its crops."""
LASTING_KEYFRAMES = 4
"""A track that is seen on fewer ranks lower."""

LIVE_EXTRA_CROPS = 1
LIVE_FIRST_EXTRA_CROPS = 3
"""A live keyframe embeds a profile's crops and this many more; the first has more to catch up on."""
LIVE_PROMINENCE = 0.4
"""A track is embedded again only while it is at least this prominent beside the foremost."""
LIVE_DOUBLINGS = 5
"""The wait before that doubles with each crop, this many times."""
LIVE_FADE = 0.8
"""What a track's earlier crops count for at each new one."""

SNAPSHOTS_PER_OCTAVE = 4
"""A chapter's first keyframes are all kept whole, and then this many each time that their count doubles."""
SNAPSHOT_QUALITY = 90

GRID_COLUMNS = 0.14, 0.86, 7
GRID_ROWS = 0.2, 0.8, 5
"""The first, the last and the count of the points from which SAM proposes masks, in fractions of the frame."""
PROPOSAL_QUALITY = 0.5
"""SAM must expect a proposal to be this good."""
STABILITY_LOGIT = 1.0
"""A proposal's edge is sharp if it hardly moves between this logit and its negative."""
LEFTOVER_TRUST = 1.3
"""That the detector had a doubt at all says more than any of SAM's scores, which reach 1."""
EDGE_PENALTY = 0.45
MOST_EDGES = 2
"""Sky, road and water run off the frame's edges; things mostly do not. Each edge multiplies a proposal's merit."""
LEAST_AREA = 0.0005
TRACKED_IOU = 0.7
"""A proposal whose box overlaps a track's by more than this is that track."""
REPEAT_IOU = 0.5
"""One whose mask overlaps a better one's by this much repeats it."""
