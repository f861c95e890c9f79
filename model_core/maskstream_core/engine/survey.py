"""Gathering a file's evidence: a look at each track that matters, and the joining of broken ones."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from maskstream_core.engine.ahead import ahead
from maskstream_core.engine.evidence import confirmed, portrait, standing, tabulate
from maskstream_core.engine.joining import joins
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.runs import frames_at
from maskstream_core.engine.slow import Slow
from maskstream_core.engine.state import Keyframe, Role
from maskstream_core.geometry import areas, intersections
from maskstream_core.interfaces import Models, Tracks
from maskstream_core.types import Frame, Request, Video


def survey(
    models: Models, keyframes: Sequence[Keyframe], video: Video, request: Request
) -> Slow[tuple[Tracks, dict[int, Role]]]:
    """The evidence for any sentence, and the tracks in it by serial."""
    roles = confirmed(keyframes)
    sittings = _sittings(tabulate(keyframes, roles, {}, 1), PROFILES[request.profile].portraits)
    by_index = {keyframes[row].index: sitters for row, sitters in sittings.items()}
    looks: dict[int, np.ndarray] = {}

    def crops(frame: Frame | None) -> list[tuple[int, np.ndarray] | None]:
        return [(number, portrait(frame.image, box)) for number, box in by_index[frame.index]] if frame else [None]

    def look(crop: tuple[int, np.ndarray] | None) -> dict[int, np.ndarray]:
        return {crop[0]: models.appearance.looks([crop[1]])[0]} if crop else {}

    for _, seen in ahead(look, chain.from_iterable(map(crops, frames_at(video, by_index))), models.parallelism):
        looks |= {number: looks.get(number, 0) + vector for number, vector in seen.items()}
        yield
    joined = joins(tabulate(keyframes, roles, looks, models.appearance.width), keyframes)
    for later, earlier in joined.items():
        looks[earlier] = looks[earlier] + looks[later]
    roles = {serial: Role(joined.get(role.id, role.id), role.label) for serial, role in roles.items()}
    return tabulate(keyframes, roles, looks, models.appearance.width), roles


def _sittings(tracks: Tracks, portraits: int) -> dict[int, list[tuple[int, np.ndarray]]]:
    """By keyframe: the ids and boxes to look at. Each track is seen where it is largest and least covered."""
    worth = standing(tracks)
    clear = tracks.scores**2 * np.sqrt(areas(tracks.boxes))
    for row, boxes in enumerate(tracks.boxes):
        present = np.flatnonzero(tracks.scores[row])
        common = intersections(boxes[present], boxes[present])
        covered = (common.sum(1) - common.diagonal()) / np.maximum(common.diagonal(), 1e-9)
        clear[row, present] /= 1 + covered
    # A track is measured against those that share its time, so a long video's late target is not crowded out.
    total = worth.sum(0)
    company = np.array([worth[tracks.scores[:, column] > 0].max(1).sum() for column in range(len(total))])
    lasting = np.minimum((tracks.scores > 0).sum(0) / min(len(worth), 4), 1)
    rank = lasting * total / np.maximum(company, 1e-9)
    budget = round((5 + 2 * portraits) * max(1, np.ptp(tracks.times) / 4))
    order = np.argsort(-rank * np.sqrt((tracks.scores > 0).sum(0)), kind="stable")[:budget]
    sittings = defaultdict(list)
    for place, column in enumerate(order):
        rows = np.flatnonzero(tracks.scores[:, column])
        count = portraits if rank[column] > 0.5 and place < budget / 3 else 1
        for part in np.array_split(rows, min(count, len(rows))):
            row = int(part[clear[part, column].argmax()])
            sittings[row].append((int(tracks.ids[column]), tracks.boxes[row, column]))
    return sittings
