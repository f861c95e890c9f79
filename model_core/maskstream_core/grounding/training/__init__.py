"""The recipe behind the scorers."""
