"""This stage's tuned numbers, beside the scorers' weights. One with no measurement beside it was set by eye."""

BUDGET_SECONDS = 4.0
SPARE_TRACKS = 5
"""In each `BUDGET_SECONDS` of a file, a subject looks at this many tracks, and twice a profile's crops more."""
LEADING_SHARE = 1 / 3
LEADING_RANK = 0.5
"""Among the first `LEADING_SHARE` of those, one at least this prominent beside its company gets all of its crops."""
LASTING_KEYFRAMES = 4
"""A track that is seen on fewer ranks lower."""
HEAD_HEIGHT = 0.4
HEAD_ASPECT = 2 / 3
"""A person's head is sought in this share of the crop's height, or of its width if that is more."""

LIVE_EXTRA_CROPS = 1
LIVE_FIRST_EXTRA_CROPS = 3
"""A live keyframe embeds a profile's crops and this many more; the first has more to catch up on."""
LIVE_PROMINENCE = 0.4
"""A track is embedded again only while it is at least this prominent beside the foremost."""
LIVE_DOUBLINGS = 5
"""The wait before that doubles with each crop, this many times."""
LIVE_FADE = 0.8
"""What a track's earlier crops count for at each new one."""

SEARCH_SLOWING = 1 / 8
LONGEST_SEARCH_GAP = 4.0
"""A file's searches are this share of its time so far apart, but no less than the profile says nor more than this."""
SHORTEST_SEARCH_GAP = 0.4
"""A new shot is searched at once, unless the last search is nearer than this."""
SNAPSHOT_QUALITY = 85

ENOUGH_TO_HIDE = -1.0
"""For a blur, a sighting counts from these odds, once something of its kind is known to be there."""
WORTH_A_LOOK = -3.0
BEYOND_DOUBT = 2.0
"""A proposal's crop is looked at if its odds lie between these, or above them if it has details to check."""
WORTH_A_CLOSER_LOOK = -2.5
CLOSE_ENOUGH = 0.7
"""If a keyframe's best odds lie between these, the region model looks again, from closer."""
CLOSER_SCALE = 1.6
CLOSER_LEAST = 0.45
CLOSER_MOST = 0.55
"""That view is so many times the proposals' size, with sides of at least that share and an area of at most this."""
SEEN_TWICE_IOU = 0.5
SEEN_TWICE = 0.3
"""What both looks see gets the mean of its odds, and this much more. On the stills' labelled things, the closer look
raises F1 from 72.5 to 74.7, and lowers the share of wrong answers from 9% to 7%."""
CUT_OFF = 0.015
"""A box this near to its inner edges is cut off by them."""
MANY_SEARCHES = 0.5
"""The more pictures are searched, the likelier a false find. Something is there if its odds outweigh this many times
the log of the searches for each sighting of it."""
IN_ITS_WHOLE = 0.7
WHOLE_MARGIN = 0.08
"""A part has this share of its box inside its whole's, grown by that margin. A named whole it need only touch."""
WHOLE_SECONDS = 1.0
"""A whole that the detector has missed is taken to be where it was within this time."""
SAME_IOU = 0.75
"""Two boxes on one keyframe that overlap by this much are one object, however each was found."""
LINK_DISTANCE = 1.0
LINK_SPEED = 1.5
"""A sighting goes on from an earlier one within this many of its sizes, and so many more for each second between."""
LINK_SECONDS = 5.0

SHEET_SIDE = 768
GRID = 4
"""Owners' crops are laid on a sheet, so many to a side. On `privacy`, 2 and 3 find no more faces or plates."""
PLATE_LEAD = 0.5
"""The region model is this much readier to see a plate than a face."""
EVEN_LOGIT = -2.5
"""An owner's best box with this logit is as likely as not its face or plate."""
OUT_OF_PLACE = 1.0
"""What a box loses from its logit if it is not where the part must be."""
ON_ITS_OWNER = 0.6

CROWD_ODDS = 1.5
"""Once one track of a plural's class has these odds, the small and the cut-off count unless as much speaks against."""
DETAIL_TRUST = 1.75
"""The log-odds that what a user says of a subject is true. Evidence against a detail must outweigh them."""
DETAIL_LEAD = 1.5
"""Of several, one is left out if a detail is less likely than not, and this much less so than for the best."""
DETAIL_BY_CHANCE = -1.0
"""The log-odds that it is true of another object of the kind."""
SETTLED = 0.7
"""A single subject is searched for unless a track of its class is this likely to fit."""
RIVAL_LEAD = 2.0
RIVAL_LEAD_WITH_CUES = 3.5
"""For a single subject, a candidate whose evidence is this far below the best's is left out."""
FOUND_DOUBT = 3.0
"""Beside a rival, a find's odds count for this much less: a search's runner-up is mostly a piece of its best."""
FOUND_SCORE = 0.95
"""What a find scores in the track table, at least. The selector takes a track with less for a false one."""
