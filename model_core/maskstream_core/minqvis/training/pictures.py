"""A staged scene's frames, and what is true of each."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from maskstream_core.geometry import WHOLE, resize, snapped, within
from maskstream_core.minqvis.training.scenes import Actor, Scene


class Truth(NamedTuple):
    """One row for each of a scene's objects: the backdrop's own, and then the actors."""

    boxes: np.ndarray
    """(N, 2, 4): around what is visible of it, and around all of it that is in the frame."""
    shown: np.ndarray
    """(N,) the share of it that is visible."""


class Painter:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self.labels = np.array([*scene.backdrop.labels, *(own.cutout.label for own in scene.actors)])
        self.counted = np.r_[scene.backdrop.counted, [bool(own.cutout.label) for own in scene.actors]] > 0

    def picture(self, frame: int, size: tuple[int, int]) -> np.ndarray:
        return self._painted(frame, size)[0]

    def labelled(self, frame: int, size: tuple[int, int]) -> tuple[np.ndarray, Truth]:
        """As a camera and a codec would leave it."""
        scene, (image, layers) = self._scene, self._painted(frame, size)
        matrix = self._backdrop_map(frame, size, scene.backdrop.image.shape)
        own = [cv2.warpAffine(mask, matrix, size[::-1], flags=cv2.INTER_NEAREST) for mask in self._masks]
        boxes, shown = np.zeros((len(self.labels), 2, 4)), np.zeros(len(self.labels))
        covered = np.zeros(size, np.uint8)
        for number, (x0, y0, x1, y1), alpha, area in reversed(layers):
            mask = np.zeros(size, np.uint8)
            mask[y0:y1, x0:x1] = alpha > 0.5
            boxes[len(own) + number], shown[len(own) + number] = _measured(mask, covered, area)
            covered[mask > 0] = 1
        for number, (seen, source) in enumerate(zip(own, self._masks, strict=True)):
            boxes[number], shown[number] = _measured(seen, covered, np.count_nonzero(source) * matrix[1, 1] ** 2)
        if scene.softness:
            cv2.GaussianBlur(image, (0, 0), scene.softness * size[0], image)
        coded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(scene.quality)])[1]
        return cv2.imdecode(coded, cv2.IMREAD_COLOR), Truth(boxes / (size[::-1] * 2), shown)  # type: ignore[return-value]

    @cached_property
    def _masks(self) -> list[np.ndarray]:
        return list(self._scene.backdrop.masks())

    @cached_property
    def _extent(self) -> np.ndarray:
        """Where the backdrop lies: over all that the camera will see."""
        scene, (height, width) = self._scene, self._scene.backdrop.image.shape[:2]
        halves = np.array([scene.aspect, 1]) / 2 / scene.camera[:, 2:]
        low, high = (scene.camera[:, :2] - halves).min(0), (scene.camera[:, :2] + halves).max(0)
        half = np.array([width, height]) * ((high - low) / [width, height]).max() / 2
        return np.r_[(low + high) / 2 - half, (low + high) / 2 + half] + [0, 0.5, 0, 0.5]

    def _in_frame(self, frame: int, box: np.ndarray) -> np.ndarray:
        x, y, zoom = self._scene.camera[frame]
        return (box - np.tile([x, y + 0.5], 2)) * zoom / np.tile([self._scene.aspect, 1], 2) + 0.5

    def _backdrop_map(self, frame: int, size: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
        x0, y0, x1, y1 = self._in_frame(frame, self._extent) * (size[::-1] * 2)
        return np.array([[(x1 - x0) / shape[1], 0, x0], [0, (y1 - y0) / shape[0], y0]])

    def _painted(
        self, frame: int, size: tuple[int, int]
    ) -> tuple[np.ndarray, list[tuple[int, np.ndarray, np.ndarray, float]]]:
        """Also each actor in view, from the back: its number, its pixels' bounds, their alpha, and its whole area."""
        scene, layers, source = self._scene, [], self._scene.backdrop.image
        while self._backdrop_map(frame, size, source.shape)[1, 1] < 0.6:
            source = cv2.pyrDown(source)
        matrix = self._backdrop_map(frame, size, source.shape)
        image = cv2.warpAffine(source, matrix, size[::-1], borderMode=cv2.BORDER_REPLICATE)
        for number, actor in sorted(enumerate(scene.actors), key=lambda pair: -pair[1].depths[frame]):
            if drawn := self._drawn(actor, frame, size):
                (x0, y0, x1, y1), pixels, alpha, area = drawn
                image[y0:y1, x0:x1] = cv2.blendLinear(pixels, image[y0:y1, x0:x1], alpha, 1 - alpha)
                layers.append((number, drawn[0], alpha, area))
        return image, layers

    def _drawn(
        self, actor: Actor, frame: int, size: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float] | None:
        (x, foot, height), (number, stretch, lean, legs) = actor.places[frame], actor.poses[frame]
        pose = actor.cutout.poses[round(number) % len(actor.cutout.poses)]
        width = height * pose.shape[1] / pose.shape[0] * abs(stretch)
        box = self._in_frame(frame, np.array([x - width / 2, foot - height, x + width / 2, foot]))
        x0, y0, x1, y1 = box * (size[::-1] * 2)
        reach = within(box, np.array([-0.5, 0, 1.5, 1]))
        if y1 - y0 < 2 or (reach[:2] >= WHOLE[2:]).any() or (reach[2:] <= 0).any():
            return None
        if y1 - y0 < pose.shape[0]:
            pose = resize(pose, (round(y1 - y0), max(round(x1 - x0), 2)))
        bounds = snapped(reach, size)
        down = ((np.arange(bounds[1], bounds[3]) + 0.5 - y0) / (y1 - y0))[:, None]
        across = ((np.arange(bounds[0], bounds[2]) + 0.5 - x0) / (x1 - x0) - 0.5) + lean * (down - 0.5) * height / width
        across = np.sign(stretch) * across / (1 + legs * (2 * down - 1).clip(0)) + 0.5
        places = np.stack(np.broadcast_arrays(across * pose.shape[1], down * pose.shape[0]), -1) - 0.5
        pixels = cv2.remap(pose, places.astype(np.float32), None, cv2.INTER_LINEAR)
        colours, alpha = np.ascontiguousarray(pixels[..., :3]), pixels[..., 3].astype(np.float32) / 255
        upper, lower = (cv2.transform(colours, tint) for tint in actor.tints[frame])
        area = pose[..., 3].mean() / 255 * (x1 - x0) * (y1 - y0)
        return bounds, np.where(down[..., None] < 0.5, upper, lower), alpha, area


def _measured(mask: np.ndarray, covered: np.ndarray, area: float) -> tuple[np.ndarray, float]:
    visible = mask & ~covered
    boxes = np.array([cv2.boundingRect(visible), cv2.boundingRect(mask)])
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), np.count_nonzero(visible) / max(area, 1)
