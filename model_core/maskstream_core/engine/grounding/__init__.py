"""Stage 3, WHAT a subject names: the tracks of its class, or what a search finds, whose details the pixels allow."""
