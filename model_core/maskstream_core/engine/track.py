"""The track stage: from a keyframe's pixels to boxes with lasting ids. It never depends on the sentences."""

import numpy as np

from maskstream_core.engine.motion import Drift
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.state import Keyframe, Sighting
from maskstream_core.geometry import WHOLE, fit, overlaps
from maskstream_core.interfaces import Queries, Segmenter
from maskstream_core.minqvis.colours import signatures, with_colours
from maskstream_core.minqvis.gate import gate, softmax
from maskstream_core.minqvis.tracker import Roster, Tracker
from maskstream_core.patches import Patch
from maskstream_core.types import Frame, Request

_DOUBTS = 12


def look(segmenter: Segmenter, frame: Frame, request: Request) -> Queries:
    """The costly half, which needs nothing from earlier frames."""
    size = fit(frame.size[1] / frame.size[0], PROFILES[request.profile].detector_pixels, 32)
    return segmenter.queries(frame.image, size)


def track(
    tracker: Tracker, roster: Roster, frame: Frame, queries: Queries, drift: Drift | None, request: Request
) -> tuple[Roster, Keyframe]:
    aspect = frame.size[1] / frame.size[0]
    wanted = [number for number, label in enumerate(tracker.labels) if label in request.labels]
    found = gate(queries, tracker.settings, wanted)
    found = with_colours(found, signatures(frame.image, found.boxes), tracker.settings)
    movement = drift.movement() if drift else None
    roster, seen = tracker.update(roster, found, frame.time, movement)
    sightings = []
    for item, query in seen:
        patch = None if queries.masks is None else Patch.of(queries.masks[found.queries[query]], WHOLE)
        sightings.append(
            Sighting(item.serial, item.id, item.label, float(found.scores[query]), found.boxes[query], patch)
        )
    doubts = _doubts(queries, found.boxes[[query for _, query in seen]])
    return roster, Keyframe(
        frame.index, frame.time, aspect, movement.camera if movement else None, tuple(sightings), doubts
    )


def _doubts(queries: Queries, taken: np.ndarray) -> np.ndarray:
    """The boxes of the likeliest queries that repeat neither a sighting nor each other."""
    background = softmax(queries.logits, -1)[:, -1]
    boxes = taken
    for query in np.argsort(background, kind="stable")[: np.count_nonzero(background < 0.95)]:
        if len(boxes) < len(taken) + _DOUBTS and not (overlaps(boxes, queries.boxes[query, None]) > 0.6).any():
            boxes = np.vstack([boxes, queries.boxes[query]])
    return boxes[len(taken) :]
