"""Stage 1, frames to segments: which frames the models see, and how the picture moves between them."""
