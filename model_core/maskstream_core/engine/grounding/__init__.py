"""Stage 3, WHAT is there: how each track looks, and masks for the things that no track covers.

No sentence has a say in either, so all sentences share them.
"""
