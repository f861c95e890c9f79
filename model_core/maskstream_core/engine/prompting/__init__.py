"""How SAM is asked for masks, by grounding and by the mask stage alike."""
