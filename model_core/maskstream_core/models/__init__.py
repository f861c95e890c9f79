"""DETR, Mask2Former, SAM and SigLIP, behind the interfaces that the engine asks of them."""
