"""WHAT a subject names: evidence from the pixels, turned into odds by small scorers learned from many cases."""
