"""The cast and the backdrops of staged scenes: cut from labelled stills, and from unlabelled videos."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import cv2
import numpy as np

from maskstream_core.engine.tracking.track import STRIDE
from maskstream_core.geometry import at_edges, cut, fit, grown, paired_overlaps, relative, sampled
from maskstream_core.grounding.training.photos import Photo
from maskstream_core.interfaces import MaskModel, MaskPrompt, Segmenter
from maskstream_core.minqvis.gate import softmax
from maskstream_core.types import Frame

_SMALLEST = 900
"""Pixels. Smaller objects are a blur once pasted."""
_IN_ONE_PIECE = 0.9
_EVERY = 2
"""A video's subject is cut from one in so many frames."""
_FEWEST_POSES = 4
_SAME_POSE = 0.9
_SURE = 0.9


@dataclass(frozen=True)
class Cutout:
    label: str
    poses: Sequence[np.ndarray]
    """RGBA. One from a still, and several in their order from a video."""


def from_stills(photos: Iterable[Photo], segmenter: Segmenter) -> Iterator[Cutout]:
    """The objects that are in one piece, and that the detector knows by themselves: not a lone arm."""
    for photo in photos:
        for label, box, mask, counted in zip(photo.labels, photo.boxes, photo.masks(), photo.counted, strict=True):
            pieces = cv2.connectedComponentsWithStats(mask)[2][1:, cv2.CC_STAT_AREA]
            is_whole = pieces.max(initial=0) > max(_IN_ONE_PIECE * pieces.sum(), _SMALLEST)
            if counted and is_whole and at_edges(box).sum() < 2:
                pose = cut(np.dstack([photo.image, 255 * mask]), box)[0].copy()
                alone, margin = np.where(pose[..., 3:], pose[..., :3], 128), max(pose.shape) // 3
                alone = np.pad(alone, ((margin, margin), (margin, margin), (0, 0)), constant_values=128)
                if _best(segmenter, alone, [label], 50_000)[0]:
                    yield Cutout(str(label), [pose])


def from_video(
    frames: Iterable[Frame], labels: Collection[str], segmenter: Segmenter, mask_model: MaskModel
) -> Iterator[Cutout]:
    """For a video in which people or things pass one at a time. They turn and stride as no still's object does."""
    seen = ((own.image, *_best(segmenter, own.image, labels, 100_000)) for own in islice(frames, 0, None, _EVERY))
    for label, run in groupby(seen, lambda own: own[1]):
        poses, last = [], np.zeros(4)
        for image, _, box in run:
            if label and not at_edges(box)[[0, 2, 3]].any() and paired_overlaps(box, last) < _SAME_POSE:
                poses.append(_cut_out(mask_model, image, last := box))
        if len(poses) >= _FEWEST_POSES:
            yield Cutout(label, poses)


def _best(segmenter: Segmenter, image: np.ndarray, labels: Collection[str], pixels: int) -> tuple[str, np.ndarray]:
    """The label and the box of the surest query. If none is sure, the label is empty."""
    queries = segmenter.queries(image, fit(image.shape[1] / image.shape[0], pixels, STRIDE))
    scores = softmax(queries.logits, -1)[:, :-1] * np.isin(segmenter.labels, list(labels))
    row, column = divmod(int(scores.argmax()), scores.shape[1])
    return segmenter.labels[column] if scores[row, column] > _SURE else "", queries.boxes[row]


def _cut_out(mask_model: MaskModel, image: np.ndarray, box: np.ndarray) -> np.ndarray:
    (seen,) = mask_model.encode(image, grown(box, 0.2).clip(0, 1), (256, 256))([MaskPrompt(box)])
    pixels, box = cut(image, box)
    logits = sampled(seen.logits[seen.quality.argmax()], relative(seen.window, box), pixels.shape[:2], smooth=True)
    return np.dstack([pixels, 255 * (logits > 0).view(np.uint8)])


def patch_of(photo: Photo, random: np.random.Generator) -> Cutout:
    """A post or a panel that is of no class, for others to pass behind."""
    corner = random.uniform(0, 0.8, 2)
    pixels = sampled(photo.image, np.r_[corner, corner + 0.2], (24, int(random.integers(2, 12))))
    pixels = cv2.resize(pixels, None, fx=6, fy=6)
    return Cutout("", [np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)])])
