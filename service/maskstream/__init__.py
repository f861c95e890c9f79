"""Video segmentation as a service: a video and a sentence go in, masks with lasting ids come out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maskstream.errors import MaskstreamError

if TYPE_CHECKING:
    from maskstream.client import AsyncClient, Client, to_detections

__all__ = ["AsyncClient", "Client", "MaskstreamError", "to_detections"]


def __getattr__(name: str) -> Any:
    """Load the client on first use, so that importing the package costs nothing."""
    if name in __all__:
        return getattr(import_module("maskstream.client"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
