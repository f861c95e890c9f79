"""Optical flow, and what it tells: scene cuts, camera movement, and when a keyframe is due."""

from collections.abc import Mapping
from functools import lru_cache

import cv2
import msgspec
import numpy as np

from maskstream_core.geometry import grown, resize
from maskstream_core.minqvis.tracker import Movement
from maskstream_core.patches import Patch
from maskstream_core.types import Frame

TRACKING_PIXELS = 26_000
LONGEST_RUN = 50
"""Frames between keyframes, at most. It bounds what a file's renderer holds."""
_STILL_SECONDS = 4.0
_CELLS = 30_000
"""About how many cells a flowed mask has, whatever the object's size."""


def thumbnail(image: np.ndarray, pixels: int) -> np.ndarray:
    height, width = image.shape[:2]
    scale = min(1.0, np.sqrt(pixels / (height * width)))
    # The flow's patches need room.
    return resize(image, (max(round(height * scale), 32), max(round(width * scale), 32)))


@lru_cache(16)
def _grid(height: int, width: int) -> np.ndarray:
    return np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(np.float32)


def _sample(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return cv2.remap(image, pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


class Drift(msgspec.Struct, frozen=True):
    """A keyframe followed through the frames after it, or before it. Pictures are small, and RGB or grey."""

    key: np.ndarray
    picture: np.ndarray
    origin: np.ndarray | None = None
    """For each pixel of `picture`, its place in `key`, in pixels. None if nothing has moved."""

    @classmethod
    def at(cls, picture: np.ndarray) -> "Drift":
        return cls(picture, picture)

    def to(self, picture: np.ndarray) -> "Drift":
        return self.then(_flow(self.picture, picture))

    def then(self, step: "Drift") -> "Drift":
        if step.origin is None:
            return self
        return Drift(self.key, step.picture, step.origin if self.origin is None else _sample(self.origin, step.origin))

    @property
    def pixels(self) -> np.ndarray:
        return _grid(*self.key.shape[:2]) if self.origin is None else self.origin

    def places(self) -> np.ndarray:
        """`origin` in fractions of the frame."""
        scale = 1 / np.array(self.key.shape[1::-1])
        return cv2.transform(self.pixels, np.c_[np.diag(scale), scale / 2])

    def warp(self, field: np.ndarray) -> np.ndarray:
        """Bring along something that lies over `key`, at its size or a multiple."""
        if self.origin is None:
            return field
        zoom = len(field) / len(self.key)
        return _sample(field, cv2.resize(self.origin * zoom + (zoom - 1) / 2, field.shape[::-1]))

    def mismatch(self) -> np.ndarray:
        """How unlike each pixel is to the one that it is said to come from, in grey levels."""
        return _difference(_sample(self.key, self.pixels), self.picture)

    def stir(self) -> float:
        """How much has happened: 0 for a camera's noise, a fraction for someone who sways, 1 or more for a step."""
        if not _changed(self.key, self.picture):
            return 0.0
        shifts = np.abs(self.pixels - _grid(*self.key.shape[:2]))[_difference(self.key, self.picture) > 12]
        return max(float(self.mismatch().max()) / 120, float(shifts.max(initial=0)) / 3)

    def movement(self) -> Movement:
        size = np.array(self.key.shape[1::-1])
        here = _grid(*self.key.shape[:2])
        # RANSAC draws from a fixed seed, and outvotes the objects unless they fill the frame.
        pairs = (np.ascontiguousarray(field[4::8, 4::8]).reshape(-1, 2) + 0.5 for field in (self.pixels, here))
        matrix = cv2.estimateAffinePartial2D(*pairs, ransacReprojThreshold=1.0)[0]  # type: ignore[call-overload]
        camera = np.eye(2, 3) if matrix is None else matrix * np.r_[size, 1] / size[:, None]
        places = self.places()

        def flowed(box: np.ndarray) -> np.ndarray:
            core = grown(box, -0.2, -1.0)
            inside = cv2.inRange(places, core[:2], core[2:]) > 0
            if not inside.any():
                return box
            return box + np.tile(np.median(here[inside] - self.pixels[inside], 0) / size, 2)

        return Movement(camera, flowed)


def flowed(masks: Mapping[int, Patch], drift: Drift) -> dict[int, Patch]:
    """A keyframe's masks, by id, on the frame that `drift` has reached."""
    if drift.origin is None or not masks:
        return dict(masks)
    places = drift.places()
    return {number: moved for number, patch in masks.items() if (moved := _flowed(patch, places))}


def _flowed(patch: Patch, places: np.ndarray) -> Patch | None:
    limits = np.array(places.shape[1::-1] * 2)
    reach = patch.box + np.array([-1, -1, 1, 1]) / limits
    x, y, width, height = cv2.boundingRect(cv2.inRange(places, reach[:2], reach[2:]))
    if not width:
        return None
    x0, y0, x1, y1 = region = np.array([x - 1, y - 1, x + width + 1, y + height + 1]).clip(0, limits)
    zoom = min(max(round((_CELLS / ((x1 - x0) * (y1 - y0))) ** 0.5), 2), 5)
    return Patch.of(patch.at(cv2.resize(places[y0:y1, x0:x1], None, fx=zoom, fy=zoom)), region / limits)


def grey(image: np.ndarray) -> np.ndarray:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def _flow(before: np.ndarray, after: np.ndarray) -> Drift:
    if not _changed(before, after):
        return Drift.at(before)
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(0)
    return Drift(before, after, finder.calc(grey(after), grey(before), None) + _grid(*after.shape[:2]))  # type: ignore[call-overload]


def _difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return cv2.boxFilter(grey(cv2.absdiff(a, b)), cv2.CV_32F, (3, 3))


def _changed(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two thumbnails differ anywhere by more than a camera's noise."""
    return bool(cv2.blur(cv2.absdiff(a, b), (3, 3)).max() > 8)


class Watch(msgspec.Struct, frozen=True):
    """What has happened since the last keyframe."""

    drift: Drift | None
    """None across a scene cut, a change of shape, or the start."""
    picture: np.ndarray
    keyframe_time: float
    frames: int = 0

    @classmethod
    def at(cls, picture: np.ndarray, frame: Frame) -> "Watch":
        return cls(Drift.at(picture), picture, frame.time)

    def due(self, time: float, interval: float) -> bool:
        """Whether the frame at `time` should be a keyframe. A calm picture needs few, and wild movement more."""
        elapsed = time - self.keyframe_time + 1e-3
        if self.drift is None or self.frames >= LONGEST_RUN or elapsed >= _STILL_SECONDS:
            return True
        if elapsed >= interval:
            return self.drift.stir() * elapsed >= interval
        return elapsed >= 0.6 * interval and float((self.drift.mismatch() > 25).mean()) > 0.2


def watch(before: Watch | None, frame: Frame) -> Watch:
    """Take in the next frame."""
    picture = thumbnail(frame.image, TRACKING_PIXELS)
    if before is None or before.drift is None or before.picture.shape != picture.shape:
        return Watch(None, picture, frame.time)
    step = _flow(before.drift.picture, picture)
    drift = None if _is_cut(step) else before.drift.then(step)
    return Watch(drift, picture, before.keyframe_time, before.frames + 1)


def _is_cut(step: Drift) -> bool:
    """A cut is a large change that neither movement nor a change of light explains."""
    if cv2.norm(step.key, step.picture, cv2.NORM_L1) < 14 * step.key.size:
        return False
    moved, after = _sample(step.key, step.pixels), step.picture
    # Flow can match broad shapes between any two pictures, but not their detail.
    details = [cv2.Laplacian(cv2.pyrDown(grey(p)), cv2.CV_32F) for p in (moved, after)]
    return float(np.vdot(*details)) <= 0.4 * np.sqrt(np.vdot(details[0], details[0]) * np.vdot(details[1], details[1]))
