"""What the tracker would be given on a staged scene: the real detector's queries, and the real flow."""

from functools import partial
from typing import NamedTuple

import numpy as np

from maskstream_core.engine.keyframes import settings
from maskstream_core.engine.keyframes.camera import movement
from maskstream_core.engine.keyframes.flow import Flow
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.tracking.track import STRIDE
from maskstream_core.geometry import fit, moved, paired_overlaps
from maskstream_core.interfaces import Queries, Segmenter
from maskstream_core.minqvis.colours import signatures
from maskstream_core.minqvis.gate import softmax
from maskstream_core.minqvis.tracker import Movement
from maskstream_core.minqvis.training.pictures import Painter, Truth
from maskstream_core.minqvis.training.scenes import Scene
from maskstream_core.minqvis.training.world import log_uniform

_FAINTEST = 0.1
"""Queries below this are not kept."""
_ON_A_QUERY = 0.3


class Sample(NamedTuple):
    """One keyframe."""

    time: float
    queries: Queries
    colours: np.ndarray
    camera: np.ndarray | None
    flow: np.ndarray
    """(2, Q, 4): each box of the keyframe before, and where flow takes it."""

    @property
    def movement(self) -> Movement | None:
        return None if self.camera is None else Movement(self.camera, partial(flowed, self.camera, *self.flow))


def flowed(camera: np.ndarray, before: np.ndarray, after: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Flow is kept for the queries' boxes only. Any other box goes with one that it lies on, or with the ground."""
    overlap = paired_overlaps(before, box)
    if overlap.max(initial=0) < _ON_A_QUERY:
        return moved(box, camera)
    return box + (after - before)[overlap.argmax()]


class Footage(NamedTuple):
    kind: str
    label: str
    aspect: float
    samples: list[Sample]
    truths: list[Truth]
    labels: np.ndarray
    counted: np.ndarray
    """Of each object. A crowd does not count, nor does a post."""


def timing(random: np.random.Generator, keyframes: int) -> tuple[np.ndarray, np.ndarray]:
    """The times of a scene's frames, and which are keyframes: as on any profile, and as uneven."""
    fps, interval = random.choice([7, 12, 24, 30], p=[0.1, 0.2, 0.4, 0.3]), log_uniform(random, 0.05, 0.8)
    if random.random() < 0.4:
        interval = PROFILES["balanced"].interval
    gaps = np.ceil(fps * interval * random.choice([0.6, 1, 2], keyframes - 1, p=[0.15, 0.78, 0.07])).astype(int)
    return np.arange(gaps.sum() + 1) / fps, np.r_[0, np.cumsum(gaps)]


def sample(
    segmenter: Segmenter, image: np.ndarray, pixels: int, time: float, flow: Flow | None, before: Sample | None
) -> Sample:
    seen = segmenter.queries(image, fit(image.shape[1] / image.shape[0], pixels, STRIDE))
    kept = softmax(seen.logits, -1)[:, -1] < 1 - _FAINTEST
    queries = Queries(seen.logits[kept], seen.boxes[kept], seen.embeddings[kept].astype(np.float16))
    colours = signatures(image, queries.boxes).astype(np.float16)
    if flow is None or before is None:
        return Sample(time, queries, colours, None, np.zeros((2, 0, 4)))
    real, boxes = movement(flow), before.queries.boxes
    return Sample(
        time, queries, colours, real.camera, np.array([boxes, np.reshape(list(map(real.flowed, boxes)), (-1, 4))])
    )


def film(segmenter: Segmenter, scene: Scene, keyframes: np.ndarray, random: np.random.Generator) -> Footage:
    painter, samples, truths, flow = Painter(scene), list[Sample](), [], None
    pixels = PROFILES["accurate" if random.random() < 0.15 else "balanced"].detector_pixels
    small, size = fit(scene.aspect, settings.THUMBNAIL_PIXELS, 1), fit(scene.aspect, pixels, 2)
    for frame, time in enumerate(scene.times.tolist()):
        picture = painter.picture(frame, small)
        flow = None if flow is None or scene.cuts[frame] else flow.then(Flow.between(flow.target, picture))
        if flow is None or frame in keyframes:
            image, truth = painter.labelled(frame, size)
            samples.append(sample(segmenter, image, pixels, time, flow, samples[-1] if samples else None))
            truths.append(truth)
            flow = Flow.still(picture)
    return Footage(scene.kind, scene.label, scene.aspect, samples, truths, painter.labels, painter.counted)
