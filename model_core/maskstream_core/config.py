"""Which models to load and how to run them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelConfig:
    """Each checkpoint is a hub name, optionally with `@revision`, or a local folder."""

    segmenter_model: str = "facebook/detr-resnet-50"
    mask_model: str = "facebook/sam2.1-hiera-tiny"
    appearance_model: str = "google/siglip-base-patch16-224"
    grounding_model: str = "google/owlvit-base-patch32"
    text_model: str = "sentence-transformers/all-MiniLM-L6-v2"
    head_model: str = ""
    """A folder with a tracking head for DETR, and perhaps the tracker's scorers. Empty means those that ship."""
    tracker: Literal["learned", "paper"] = "learned"
    """`paper` is MiNQVIS as printed, for a segmenter that was trained with its losses."""
    selector_model: str = ""
    """A folder with trained MTCM weights. Empty means those that ship in the package."""
    device: str = "auto"
    runtime: Literal["auto", "torch"] = "auto"
    """`auto` compiles the models for the device; `torch` runs them as written."""
