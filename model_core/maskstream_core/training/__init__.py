"""One training loop, and the recipes that run on it."""
