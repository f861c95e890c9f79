"""Video segmentation as a service: a video and a sentence go in, masks with lasting ids come out."""
