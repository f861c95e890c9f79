"""How a crop looks. Each costs about as much as a keyframe's detections."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from msgspec.structs import replace

from maskstream_core.colours import colour_shares
from maskstream_core.engine.grounding import settings
from maskstream_core.engine.tracking.crops import scaled_to_side
from maskstream_core.interfaces import Appearance, Look
from maskstream_core.minqvis.gate import unit

_GREY = (128, 128, 128)


def look_at(appearance: Appearance, pixels: np.ndarray) -> Look:
    return Look(_embed(appearance, pixels), colour_shares(pixels), float(max(pixels.shape[:2])))


def embed_head(appearance: Appearance, pixels: np.ndarray) -> np.ndarray:
    """The upper part of a person's crop."""
    height, width = pixels.shape[:2]
    return _embed(appearance, pixels[: round(max(settings.HEAD_HEIGHT * height, settings.HEAD_ASPECT * width, 1))])


def mean_look(looks: Sequence[Look], weights: Sequence[float] | None = None) -> Look:
    def mean(values: Sequence[np.ndarray | float]) -> np.ndarray:
        return np.average(np.array(values), 0, weights).astype(np.float32)

    heads = [look.head for look in looks if look.head is not None]
    return Look(
        unit(mean([look.embedding for look in looks])),
        mean([look.colours for look in looks]),
        float(mean([look.side for look in looks])),
        unit(np.mean(heads, 0)) if heads else None,
    )


def over_time(looks: Mapping[int, Look]) -> Look:
    """The mean of those on several frames, which keeps each one's embedding too."""
    return replace(mean_look(list(looks.values())), crops={frame: look.embedding for frame, look in looks.items()})


def compact(look: Look) -> Look:
    """At half the size, for a session's state."""
    head = None if look.head is None else look.head.astype(np.float16)
    return Look(look.embedding.astype(np.float16), look.colours.astype(np.float16), look.side, head)


def _embed(appearance: Appearance, pixels: np.ndarray) -> np.ndarray:
    """In its true shape, on a grey square."""
    pixels = scaled_to_side(pixels)
    down, across = (max(pixels.shape[:2]) - side for side in pixels.shape[:2])
    margins = down // 2, down - down // 2, across // 2, across - across // 2
    return appearance.embed_crops([cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_CONSTANT, value=_GREY)])[0]
