"""For a blur: covers over all that may be what was asked for. Where the other stages doubt and drop, this one hides."""
