"""Generated sentences and simulated scenes, from which the shipped weights learn."""
