"""Colour as a second half of the embedding.

A backbone's cells are wider than a distant person, so they describe the ground as much as the coat.
"""

from dataclasses import replace

import cv2
import numpy as np

from maskstream_core.geometry import cut
from maskstream_core.minqvis.gate import Detections, softmax, unit

WIDTH = 144
_HEIGHT, _WIDTH = 24, 12


def _bells(values: np.ndarray, centres: tuple[float, ...], spread: float) -> np.ndarray:
    """Share each value among bins, so that a small change of light is a small change."""
    return softmax(-0.5 * ((values[..., None] - np.array(centres, np.float32)) / spread) ** 2, -1)


_ACROSS = np.exp(-0.5 * (np.linspace(-0.46, 0.46, _WIDTH, dtype=np.float32) / 0.22) ** 2)
_DOWN = np.exp(-0.5 * ((np.linspace(0.02, 0.98, _HEIGHT) - [[0.1], [0.32], [0.55], [0.78]]) / 0.1) ** 2).astype(
    np.float32
)


def signatures(image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(N, 144) unit vectors: a colour histogram for each of four bands down the middle of a box."""
    crops = [cv2.resize(cut(image, box)[0], (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA) for box in boxes]
    red, green, blue = np.sqrt(np.array(crops, np.float32).reshape(-1, _HEIGHT, _WIDTH, 3) / 255).transpose(3, 0, 1, 2)
    light = _bells((red + green + blue) / 3, (0.25, 0.45, 0.65, 0.85), 0.11) * _ACROSS[:, None]
    warm, yellow = (
        _bells(axis.clip(-0.12, 0.12), (-0.08, 0, 0.08), 0.04) for axis in (red - green, (red + green) / 2 - blue)
    )
    hues = (warm[..., None] * yellow[..., None, :]).reshape(*red.shape, 9)
    counts = _DOWN @ (light.swapaxes(-1, -2) @ hues).reshape(-1, _HEIGHT, 36)
    roots = np.sqrt(counts / counts.sum(-1, keepdims=True)).reshape(-1, WIDTH)
    return unit(roots - 0.09)


def with_colours(found: Detections, colours: np.ndarray) -> Detections:
    return replace(found, embeddings=np.hstack([found.embeddings, colours], dtype=np.float32) / np.float32(2**0.5))


def apart(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `with_colours`, as unit vectors."""
    return unit(embeddings[..., :-WIDTH]), unit(embeddings[..., -WIDTH:])
