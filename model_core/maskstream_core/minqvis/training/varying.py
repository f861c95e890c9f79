"""Staged footage as another scene might have given it. Each difference was measured against real clips."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from maskstream_core.geometry import areas, grown
from maskstream_core.minqvis.colours import with_colours
from maskstream_core.minqvis.gate import Detections, gate, unit
from maskstream_core.minqvis.settings import AWAY_SECONDS
from maskstream_core.minqvis.tracker import Movement, Tracker
from maskstream_core.minqvis.training.footage import Footage
from maskstream_core.minqvis.training.owners import NOBODY, Owners, owners
from maskstream_core.minqvis.training.world import log_uniform, wander

_SHARED = 1.4
"""On one lawn, strangers' embeddings have a cosine of 0.65, and over a still 0.37. So all get up to this in common."""
_DRIFT = 0.7
_DIRECTIONS = 6
"""Real things turn, so each object's looks drift by up to that much, in this many directions."""
_STRIDE = 0.22
"""Seen from the side, a walker's box changes its width by 45% in a step. Up to this is added on each side."""
_SPARSE = 0.25
"""The share of scenes in which the detector is taken to see one or two objects at a time."""
_BLIND = 0.15
_FLOWLESS = 0.1
"""The shares in which all look the same, and in which flow sees only the camera's movement."""


class Given(NamedTuple):
    """What the tracker gets on one keyframe, and the truth of it."""

    time: float
    found: Detections
    shown: Owners
    movement: Movement | None


def wanted_in(footage: Footage, labels: Sequence[str], random: np.random.Generator) -> list[int]:
    """As if the caller had named the actors' class, half of the time."""
    return [labels.index(footage.label)] if footage.kind != "still" and random.random() < 0.5 else []


def varied(tracker: Tracker, footage: Footage, random: np.random.Generator) -> Iterator[Given]:
    wanted, times = wanted_in(footage, tracker.labels, random), np.array([own.time for own in footage.samples])
    every = (
        np.vstack([own.queries.embeddings for own in footage.samples]),
        np.vstack([own.colours for own in footage.samples]),
    )
    if not len(every[0]):
        return
    count, shared, drift = len(footage.labels) + 1, *random.uniform(0, 1, (2, 1)) * random.uniform(0.6, 1, (2, 2))
    drifts = wander(random, times, log_uniform(random, 0.3, 1.5), count * _DIRECTIONS).reshape(len(times), count, -1)
    # They drift towards and away from the looks of other things in the scene.
    axes = [
        np.subtract(*unit(own[random.integers(len(own), size=(2, count, _DIRECTIONS))].astype(np.float32)))
        for own in every
    ]
    common = [unit(random.normal(size=own.shape[1:])) for own in every]
    is_walking = np.r_[footage.labels == "person", False] * (footage.kind != "still")
    strides = _STRIDE * random.choice([0, 1]) * random.random(count) * is_walking
    phases, paces = random.uniform(0, 7, count), random.uniform(9, 14, count)

    if random.random() < _BLIND:
        shared = np.full(2, log_uniform(random, 3, 30))
    has_flow = random.random() > _FLOWLESS
    is_cast = _one_at_a_time(footage, random) if random.random() < _SPARSE else np.ones(count, bool)
    for sample, truth, moment, visits in zip(footage.samples, footage.truths, drifts, _visits(footage), strict=True):
        found = gate(sample.queries, tracker.settings, tracker.scorers.gate, wanted)
        found = found.where(is_cast[owners(found, footage, truth, tracker.labels).objects])
        shown, parts = owners(found, footage, truth, tracker.labels), [found.embeddings, sample.colours[found.queries]]
        for part in (0, 1):
            shifts = (
                np.einsum("nk,nkd->nd", moment[shown.objects], axes[part][shown.objects]) / (2 * _DIRECTIONS) ** 0.5
            )
            parts[part] = unit(
                unit(parts[part] + _DRIFT * drift[part] * shifts) + _SHARED * shared[part] * common[part]
            )
        swing = (strides * (0.6 + 1.4 * np.sin(phases + paces * sample.time)))[shown.objects]
        boxes = grown(found.boxes, np.outer(swing, [1, 0]), -np.inf).clip(0, 1)
        movement = sample._replace(flow=sample.flow if has_flow else sample.flow[:, :0]).movement
        shown = shown._replace(
            objects=np.where(shown.objects == NOBODY, NOBODY, shown.objects + count * visits[shown.objects])
        )
        yield Given(
            sample.time, with_colours(replace(found, embeddings=parts[0], boxes=boxes), parts[1]), shown, movement
        )


def _one_at_a_time(footage: Footage, random: np.random.Generator) -> np.ndarray:
    """Which objects are kept. The last place is `NOBODY`'s. Else a lone track would never meet a lone stranger."""
    in_view = np.array([own.shown > 0.3 for own in footage.truths]).T & footage.counted[:, None]
    kept, company, most = np.zeros(len(in_view) + 1, bool), np.zeros(in_view.shape[1]), random.choice([1, 1, 2])
    for own in np.argsort(in_view.sum(1) * random.uniform(0.3, 1, len(in_view))):
        if in_view[own].sum() > 1 and (company + in_view[own]).max() <= most:
            kept[own], company = True, company + in_view[own]
    return kept


def _visits(footage: Footage) -> Iterator[np.ndarray]:
    """How often each object has left the frame of a still camera for long. On its return it counts as another."""
    visits, seen = np.zeros(len(footage.labels), int), np.zeros(len(footage.labels))
    for sample, truth in zip(footage.samples, footage.truths, strict=True):
        is_in_frame = areas(truth.boxes[:, 1]) > 0
        visits = visits + (is_in_frame & (sample.time - seen > AWAY_SECONDS))
        is_held = sample.camera is None or np.abs(sample.camera - np.eye(2, 3)).max() > 0.03
        seen[is_in_frame | is_held] = sample.time
        yield visits
