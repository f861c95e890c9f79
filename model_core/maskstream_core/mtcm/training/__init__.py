"""The recipes that train MTCM."""
