"""This stage's tuned numbers, beside MTCM's weights. One with no measurement beside it was set by eye."""

CHAPTER = 4096
"""A file's keyframes that are judged together, about 17 minutes on `balanced`. It keeps memory flat."""

SEARCH_SECONDS = 2.0
SEARCHES = 6
"""One keyframe is searched for each `SEARCH_SECONDS` of a chapter, up to this many."""
FOUND_SCORE = 0.5
"""What a found object reports, since no detector has scored it."""
FOUND_SECONDS = 2.0
"""A proposal is known on one keyframe only, and must not lose for that. It is taken to stay this long on each side."""

RECENT_SECONDS = 8.0
RECENT_KEYFRAMES = 40
"""How much of a stream's past a sentence is judged by."""
RECENT_EMBEDDINGS = 128
STAYS_CHOSEN = 0.35
"""A chosen track stays chosen down to this confidence, so that a close call does not flicker."""
FIRST_SEARCH_WAIT = 2.0
LONGEST_SEARCH_WAIT = 30.0
"""Seconds between a stream's searches for a sentence that chooses nothing. The wait doubles from one to the other."""
