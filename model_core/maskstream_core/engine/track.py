"""The track stage: from a keyframe's pixels to boxes with lasting ids. It never depends on the sentences."""

import numpy as np

from maskstream_core.engine.motion import Drift
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.state import Keyframe, Sighting
from maskstream_core.geometry import WHOLE, fit
from maskstream_core.interfaces import Segmenter
from maskstream_core.minqvis.gate import gate
from maskstream_core.minqvis.tracker import Roster, Tracker
from maskstream_core.patches import Patch
from maskstream_core.types import Frame, Request

_DOUBTS = 12


def track(
    segmenter: Segmenter, tracker: Tracker, roster: Roster, frame: Frame, drift: Drift | None, request: Request
) -> tuple[Roster, Keyframe]:
    aspect = frame.size[1] / frame.size[0]
    queries = segmenter.queries(frame.image, fit(aspect, PROFILES[request.profile].detector_pixels, 32))
    wanted = [number for number, label in enumerate(segmenter.labels) if label in request.labels]
    found = gate(queries, tracker.settings, wanted)
    movement = drift.movement() if drift else None
    roster, seen = tracker.update(roster, found, frame.time, movement)
    sightings = []
    for item, query in seen:
        patch = None if queries.masks is None else Patch.of(queries.masks[found.queries[query]], WHOLE)
        sightings.append(
            Sighting(item.serial, item.id, item.label, float(found.scores[query]), found.boxes[query], patch)
        )
    doubts = np.delete(found.boxes, [query for _, query in seen], 0)[:_DOUBTS]
    return roster, Keyframe(
        frame.index, frame.time, aspect, movement.camera if movement else None, tuple(sightings), doubts
    )
