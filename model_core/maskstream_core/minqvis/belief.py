"""Whether a track is on an object of its own, from all that it has seen."""

from collections.abc import Sequence

import numpy as np

from maskstream_core.geometry import areas, overlaps, shares_in
from maskstream_core.minqvis import course
from maskstream_core.minqvis.gate import Detections, kinship
from maskstream_core.minqvis.tracks import Track


def evidence(tracks: Sequence[Track], found: Detections) -> np.ndarray:
    """What the scorer is told of each track that is seen. They come in order of seniority, each with its query."""
    is_senior = np.tri(len(tracks), k=-1) * np.array([bool(own.id) or own.habits.odds > 0 for own in tracks])
    kin, overlap, inside = (
        kinship(found.classes, found.classes),
        overlaps(found.boxes, found.boxes),
        shares_in(found.boxes, found.boxes),
    )
    own = [
        (
            np.log(0.05 + each.habits.seconds),
            np.log(0.1 + each.seen - each.born),
            each.habits.odds,
            each.habits.score,
            each.habits.affinity,
            max(each.votes.values()) / sum(each.votes.values()),
        )
        for each in tracks
    ]
    features = [
        found.odds,
        np.log(areas(found.boxes)),
        np.log(0.1 + np.linalg.norm(course.velocities(np.array([each.course for each in tracks]))[:, 1], axis=-1)),
        *((each * is_senior * kin).max(1) for each in (overlap, inside, inside.T)),
        (overlap * is_senior).max(1),
    ]
    return np.column_stack([own, *features])
