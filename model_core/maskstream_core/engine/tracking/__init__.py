"""Stage 2, keyframes to the track table: detections with lasting ids, and each track's best crops.

It uses no masks and no sentences.
"""
