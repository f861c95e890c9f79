"""Pictures that are saved with a session."""

import cv2
import numpy as np


def compress(image: np.ndarray, quality: int | None) -> bytes:
    """As a JPEG of that quality, or with None as a PNG."""
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    if quality is None:
        return cv2.imencode(".png", pixels)[1].tobytes()
    # Colour keeps its full resolution, since a crop may be only a few pixels wide.
    colour = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality, *colour])[1].tobytes()


def decompress(data: bytes) -> np.ndarray:
    return cv2.cvtColor(np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)
