"""Teaching the tracker on staged scenes, which the real detector has looked at."""
