"""Optical flow between small pictures, which are RGB or grey."""

from collections.abc import Sequence
from functools import lru_cache, reduce

import cv2
import msgspec
import numpy as np

from maskstream_core.engine.keyframes import settings
from maskstream_core.geometry import WHOLE, resize

LEAST_SIDE = 32
"""The flow's patches need this much room."""


class Flow(msgspec.Struct, frozen=True):
    """How one picture became another, directly or by way of those between."""

    source: np.ndarray
    target: np.ndarray
    origins: np.ndarray | None = None
    """(h, w, 2): for each pixel of `target`, its x and y in `source`. None if nothing has moved."""

    @classmethod
    def still(cls, picture: np.ndarray) -> "Flow":
        return cls(picture, picture)

    @classmethod
    def between(cls, source: np.ndarray, target: np.ndarray) -> "Flow":
        if not differ(source, target):
            return cls.still(source)
        finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        finder.setFinestScale(0)
        shifts = finder.calc(grey(target), grey(source), None)  # type: ignore[call-overload]
        return cls(source, target, shifts + grid(*target.shape[:2]))

    @classmethod
    def through(cls, pictures: Sequence[np.ndarray]) -> "Flow":
        """From the first of several frames to the last, on thumbnails."""
        start = thumbnail(pictures[0], settings.THUMBNAIL_PIXELS)
        later = (resize(picture, start.shape[:2]) for picture in pictures[1:])
        return reduce(lambda flow, picture: flow.then(cls.between(flow.target, picture)), later, cls.still(start))

    def then(self, step: "Flow") -> "Flow":
        if step.origins is None:
            return self
        origins = step.origins if self.origins is None else _sample(self.origins, step.origins)
        return Flow(self.source, step.target, origins)

    @property
    def pixels(self) -> np.ndarray:
        """`origins`, also when nothing has moved."""
        return grid(*self.source.shape[:2]) if self.origins is None else self.origins

    def places(self, box: np.ndarray = WHOLE) -> np.ndarray:
        """`pixels` in fractions of the frame, of which `source` shows the part under `box`."""
        x0, y0, x1, y1 = box.tolist()
        across, down = (x1 - x0) / self.source.shape[1], (y1 - y0) / self.source.shape[0]
        return cv2.transform(self.pixels, np.array([[across, 0, x0 + across / 2], [0, down, y0 + down / 2]]))

    def warped(self) -> np.ndarray:
        """What `target` would be if flow explained everything."""
        return _sample(self.source, self.pixels)

    def mismatch(self) -> np.ndarray:
        """How unlike each pixel is to the one that it is said to come from."""
        return difference(self.warped(), self.target)


def thumbnail(image: np.ndarray, pixels: int) -> np.ndarray:
    height, width = image.shape[:2]
    scale = min(1.0, np.sqrt(pixels / (height * width)))
    return resize(image, (max(round(height * scale), LEAST_SIDE), max(round(width * scale), LEAST_SIDE)))


def grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.boxFilter(grey(cv2.absdiff(a, b)), cv2.CV_32F, (3, 3))


def differ(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two pictures differ anywhere by more than a camera's noise."""
    return bool(cv2.blur(cv2.absdiff(a, b), (3, 3)).max() > settings.NOISE)


@lru_cache(256)
def grid(height: int, width: int) -> np.ndarray:
    """Each pixel's own x and y."""
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(np.float32)


def _sample(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return cv2.remap(image, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
