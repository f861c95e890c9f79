"""Pictures as they are saved with a session, and as they are shown to a model."""

import cv2
import numpy as np

_DARK, _BRIGHT, _GAMMA = 130, 215, 1.3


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


def brightened(image: np.ndarray) -> np.ndarray:
    """A dark picture with its highlights raised to near white, and its shadows a little more. Any other as it is."""
    highlights = max(float(np.percentile(image[::4, ::4].max(-1), 97)), 1)
    if highlights >= _DARK:
        return image
    return cv2.LUT(image, (_BRIGHT * (np.arange(256) / highlights) ** (1 / _GAMMA)).clip(0, 255).astype(np.uint8))
