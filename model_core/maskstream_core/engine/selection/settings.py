"""This stage's tuned numbers, beside MTCM's weights. One with no measurement beside it was set by eye."""

CHAPTER = 4096
"""A file's keyframes that are judged together, about 17 minutes on `balanced`. It keeps memory flat."""

SIDE_BY_SIDE = 0.5
"""A track that shares this much of its time with a likelier one is not the same single subject."""

RECENT_SECONDS = 8.0
RECENT_KEYFRAMES = 40
"""How much of a stream's past a sentence is judged by."""
RECENT_LOOKS = 128
RECENT_SIGHTINGS = 3
STAYS_CHOSEN = 0.35
"""A chosen track stays chosen down to this confidence, so that a close call does not flicker."""
FRUITLESS_COUNTED = 7
"""Each search in a row that has found nothing raises the bar for the next, up to this many."""
DOUBLINGS = 1
DOUBLINGS_FOR_A_CLASS = 4
"""How often the wait between a stream's searches doubles while they find nothing."""

WORTH_AN_OUTLINE = 0.06
"""For a blur, one of a plural gets a mask beside its cover if it ever fills this share of the frame."""
ALIKE = 0.8
"""A pointed object may have come back as any track whose crops have this cosine with its own."""
NEARLY_AS_ALIKE = 0.05
"""In another shot, a pointed object is taken to be each track whose cosine with it is this near to the best."""
SURE_ENOUGH_TO_SPARE = 0.7
"""For a blur, an exception holds from this confidence."""
