"""Tone mapping for HLG and PQ video, which looks washed out when read as it is.

Two tables and a matrix do it, after ITU-R BT.2100 and BT.2408. swscale's own mapping takes 3 s to start.
"""

from functools import cache

import cv2
import numpy as np
from av.video.reformatter import ColorTrc

TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)

WHITE_NITS = 203
KNEE = 0.5
"""Light up to this share of white is kept as it is, and all that is brighter is squeezed into the rest."""

BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def to_standard_range(image: np.ndarray, transfer: int) -> np.ndarray:
    light = cv2.LUT(image, _light_table(transfer))
    return cv2.LUT(cv2.transform(light, BT2020_TO_BT709), _gamma_table())


@cache
def _light_table(transfer: int) -> np.ndarray:
    signal = np.linspace(0, 1, 256)
    light = (_pq_nits(signal) if transfer == ColorTrc.SMPTE2084 else _hlg_nits(signal)) / WHITE_NITS
    excess = np.maximum(light - KNEE, 0)
    squeezed = np.minimum(light, KNEE) + excess / (1 + excess / (1 - KNEE))
    return np.rint(squeezed * 65535).astype(np.uint16)


@cache
def _gamma_table() -> np.ndarray:
    return np.rint(np.linspace(0, 1, 65536) ** (1 / 2.4) * 255).astype(np.uint8)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    power = signal ** (1 / 78.84375)
    return 10000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**1.2
