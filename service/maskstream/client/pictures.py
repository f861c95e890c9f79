"""Pictures as they are sent."""

import numpy as np

from maskstream.errors import InvalidImageError
from maskstream.video import Limits, encode_jpeg, read_picture

Picture = np.ndarray | bytes
"""RGB or grey uint8, or a JPEG or PNG file's bytes."""


def encode(picture: Picture) -> bytes:
    """Refuses here what the service would, so that one bad picture does not cost the connection."""
    if isinstance(picture, bytes):
        read_picture(picture, Limits())
        return picture
    image = np.asarray(picture)
    if image.ndim == 2:
        image = np.dstack([image] * 3)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] not in (3, 4) or not image.size:
        raise InvalidImageError(f"A picture is RGB uint8 of shape (height, width, 3), not {image.dtype} {image.shape}.")
    return encode_jpeg(image[..., :3])
