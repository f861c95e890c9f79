"""The share of each basic colour in each zone of a crop. SigLIP often gives one thing's colour to its neighbour."""

import cv2
import numpy as np

from maskstream_core.language.nouns import COLOURS
from maskstream_core.language.subject import ZONES

_SIDE = 32
_HUES = {14: "red", 40: "orange", 68: "yellow", 170: "green", 255: "blue", 295: "purple", 340: "pink", 361: "red"}
"""Each colour's last degree."""
_BELLS = {
    "whole": (0.5, 0.22, 0.2),
    "head": (0.12, 0.07, 0.2),
    "torso": (0.38, 0.14, 0.2),
    "legs": (0.7, 0.12, 0.2),
    "anywhere": (0.5, 0.5, 0.35),
}
"""How far down a crop each zone's middle is, and its spread downwards and across."""
_NUMBER = {colour: number for number, colour in enumerate(COLOURS)}


def _weights(middle: float, down: float, across: float) -> np.ndarray:
    places = (np.arange(_SIDE) + 0.5) / _SIDE
    bell = np.exp(-0.5 * ((places[:, None] - middle) / down) ** 2 - 0.5 * ((places - 0.5) / across) ** 2)
    return bell.ravel() / bell.sum()


_WEIGHTS = np.array([_weights(*_BELLS[zone]) for zone in ZONES])


def colour_shares(pixels: np.ndarray) -> np.ndarray:
    """(zones, colours), of an RGB crop."""
    small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32) / 255
    hue, saturation, value = cv2.cvtColor(small, cv2.COLOR_RGB2HSV).reshape(-1, 3).T
    named = np.array([_NUMBER[colour] for colour in _HUES.values()])[np.digitize(hue, list(_HUES))]
    is_dull = (saturation < 0.2) | (saturation * value < 0.09)
    exceptions = {
        "black": is_dull & (value < 0.27),
        "white": is_dull & (value > 0.7),
        "grey": is_dull,
        "brown": (named == _NUMBER["orange"]) & ((value < 0.65) | (saturation < 0.5)),
        "pink": (named == _NUMBER["red"]) & (saturation < 0.45) & (value > 0.6),
    }
    named = np.select(list(exceptions.values()), [_NUMBER[colour] for colour in exceptions], named)
    return (_WEIGHTS @ np.eye(len(COLOURS))[named]).astype(np.float32)
