"""Models that turn a frame into queries and masks."""
