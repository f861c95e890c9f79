"""Training clips: frames of a labelled video, or a pseudo-clip made by moving a still."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import NonNegativeInt, PositiveFloat

from maskstream_core.datasets.files import DataError, reading
from maskstream_core.datasets.instances import Tube, VideoEntry, VisFile, class_key
from maskstream_core.datasets.masks import area, decoded
from maskstream_core.training.plan import Section

Size = tuple[int, int]

SMALLEST_CUTOUT = 1000
"""Pixels. Smaller objects are a blur once pasted."""


class Source(Section):
    annotations: Path
    images: Path
    share: PositiveFloat = 1.0
    """How often clips come from here, relative to the other sources."""
    rename: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """From this file's class names to the model's. Objects of a class that the model lacks are background."""


class Stills(Source):
    pasted: NonNegativeInt = 0
    """Objects cut from other stills that cross each pseudo-clip, in new colours."""
    pasted_classes: tuple[str, ...] = ()
    """The model's classes that they may have. Empty means any."""


class Clip(NamedTuple):
    images: np.ndarray
    """(T, H, W, 3) RGB."""
    masks: np.ndarray
    """(T, N, H, W) uint8, 0 or 1."""
    classes: np.ndarray
    """(N,)"""
    ids: tuple[int, ...] = ()
    """The annotations' ids, for the objects that were not pasted. Those come first."""


class VideoClips:
    """Draws frames in order from a window of one video, all under the same zoom, shift and mirroring."""

    def __init__(self, file: VisFile, source: Source, data: Path, labels: Sequence[str]) -> None:
        self.folder = data / source.images
        self.classes = class_indexes(file, source.rename, labels)
        usable = [tube for tube in file.annotations or [] if tube.category_id in self.classes and not tube.iscrowd]
        self.tubes = file.by_video(usable, source.annotations)
        self.videos = [video for video in file.videos if video.id in self.tubes]
        if not self.videos:
            raise DataError(f"{data / source.annotations} labels no object of the model's classes.")
        # Found now, and not hours into the run.
        for video in self.videos:
            if missing := next((name for name in video.file_names if not (self.folder / name).is_file()), None):
                raise DataError(f"{self.folder / missing} is named in {source.annotations}, but is not there.")

    def draw(self, random: np.random.Generator, length: int, size: Size) -> Clip:
        video = self.videos[random.integers(len(self.videos))]
        window = min(2 * length, len(video.file_names))
        start = random.integers(len(video.file_names) - window + 1)
        chosen = (start + np.sort(random.choice(window, length, replace=window < length))).tolist()
        views = self.views(random, length, size)
        tubes = self.tubes[video.id]
        layers = {position: self.load(video, tubes, position, size) for position in set(chosen)}
        images, masks = zip(
            *(warped(*layers[at], view, size) for at, view in zip(chosen, views, strict=True)), strict=True
        )
        classes = np.array([self.classes[tube.category_id] for tube in tubes])
        return Clip(np.stack(images), np.stack(masks), classes, tuple(tube.id for tube in tubes))

    def views(self, random: np.random.Generator, length: int, size: Size) -> np.ndarray:
        """For each frame: zoom, degrees of rotation, shift in x and y, and -1 to mirror."""
        shift = random.uniform(-0.1, 0.1, 2) * size[::-1]
        return np.tile([random.uniform(0.8, 1.25), 0, *shift, random.choice([-1, 1])], (length, 1))

    def load(
        self, video: VideoEntry, tubes: Sequence[Tube], position: int, size: Size
    ) -> tuple[np.ndarray, np.ndarray]:
        """A frame and its masks, scaled to fit within `size`."""
        image = self.picture(video, position)
        masks = np.stack([decoded(tube.segmentations[position], video.size) for tube in tubes])
        return scaled(image, masks, min(size[0] / video.height, size[1] / video.width))

    def picture(self, video: VideoEntry, position: int) -> np.ndarray:
        path = self.folder / video.file_names[position]
        with reading(path):
            data = np.fromfile(path, np.uint8)
        # COCO's labels are in the stored orientation.
        image = cv2.imdecode(data, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION) if data.size else None
        if image is None or image.shape[:2] != video.size:
            raise DataError(f"{path} is not a picture of the height and width that its labels give, {video.size}.")
        return image


class PseudoClips(VideoClips):
    """Pans, zooms and turns a still, and may move other stills' objects across it."""

    def __init__(self, file: VisFile, source: Stills, data: Path, labels: Sequence[str]) -> None:
        super().__init__(file, source, data, labels)
        self.pasted = source.pasted
        wanted = {class_key(name) for name in source.pasted_classes or labels}
        self.cutouts = [
            (video, tube)
            for video in (self.videos if self.pasted else [])
            for tube in self.tubes[video.id]
            if class_key(labels[self.classes[tube.category_id]]) in wanted
            and area(tube.segmentations[0], video.size) >= SMALLEST_CUTOUT
        ]
        if self.pasted and not self.cutouts:
            raise DataError(f"{source.annotations} has no object of {SMALLEST_CUTOUT} pixels or more to paste.")

    def views(self, random: np.random.Generator, length: int, size: Size) -> np.ndarray:
        reach = np.array([0.15, 10, 0.1 * size[1], 0.1 * size[0], 0])
        return super().views(random, length, size) + drift(random, reach, length)

    def draw(self, random: np.random.Generator, length: int, size: Size) -> Clip:
        clip = super().draw(random, length, size)
        for _ in range(self.pasted):
            clip = self.paste(clip, random, size)
        return clip

    def paste(self, clip: Clip, random: np.random.Generator, size: Size) -> Clip:
        video, tube = self.cutouts[random.integers(len(self.cutouts))]
        mask = decoded(tube.segmentations[0], video.size)
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask, np.uint8))
        image = self.picture(video, 0)[y : y + height, x : x + width, random.permutation(3)]
        scale = random.uniform(0.2, 0.55) * size[0] / max(width, height)
        cutout = scaled(image, mask[None, y : y + height, x : x + width], scale)

        reach = np.array([0.25, 10, 0.45 * size[1], 0.3 * size[0], 0])
        path = drift(random, reach, len(clip.images))
        masks = np.pad(clip.masks, ((0, 0), (0, 1), (0, 0), (0, 0)))
        for frame, layers, view in zip(clip.images, masks, path, strict=True):
            # Mirroring at random stands in for a change of pose.
            moved, (covered,) = warped(*cutout, view + np.array([1, 0, 0, 0, random.choice([-1, 1])]), size)
            cv2.copyTo(cv2.convertScaleAbs(moved, alpha=random.uniform(0.85, 1.15)), covered, frame)
            layers *= 1 - covered
            layers[-1] = covered
        return Clip(clip.images, masks, np.append(clip.classes, self.classes[tube.category_id]), clip.ids)


def class_indexes(file: VisFile, rename: Mapping[str, str], labels: Sequence[str]) -> dict[int, int]:
    indexes = {class_key(label): index for index, label in enumerate(labels)}
    renamed = {class_key(old): class_key(new) for old, new in rename.items()}
    keys = {entry.id: renamed.get(class_key(entry.name), class_key(entry.name)) for entry in file.categories}
    return {category: indexes[key] for category, key in keys.items() if key in indexes}


def drift(random: np.random.Generator, reach: np.ndarray, length: int) -> np.ndarray:
    """Even steps between two random points within `reach` of zero."""
    start, end = random.uniform(-reach, reach, (2, len(reach)))
    return np.linspace(start, end, length)


def scaled(image: np.ndarray, masks: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    shape = max(round(image.shape[1] * scale), 1), max(round(image.shape[0] * scale), 1)
    masks = np.stack([cv2.resize(m.astype(np.uint8), shape, interpolation=cv2.INTER_NEAREST_EXACT) for m in masks])
    return cv2.resize(image, shape, interpolation=cv2.INTER_AREA), masks


def warped(image: np.ndarray, masks: np.ndarray, view: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """Put a picture and its masks in the middle of a grey canvas, seen from one of `views`."""
    zoom, degrees, x, y, mirror = view
    matrix = cv2.getRotationMatrix2D((0, 0), degrees, zoom) * [mirror, 1, 0]
    middle, target = ((np.array(shape[1::-1]) - 1) / 2 for shape in (image.shape, size))
    matrix[:, 2] = target + np.array([x, y]) - matrix[:, :2] @ middle
    masks = np.stack([cv2.warpAffine(mask, matrix, size[::-1], flags=cv2.INTER_NEAREST) for mask in masks])
    return cv2.warpAffine(image, matrix, size[::-1], borderValue=(128, 128, 128)), masks
