"""The select stage on a file: sentences judged over the whole clip."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from maskstream_core.engine.evidence import confirmed, portrait, standing, tabulate
from maskstream_core.engine.profiles import PROFILES
from maskstream_core.engine.state import Keyframe, Role
from maskstream_core.geometry import areas, intersections
from maskstream_core.interfaces import Models, Tracks
from maskstream_core.types import Request, Video

_Result = TypeVar("_Result")
Slow = Generator[None, None, _Result]
"""Work that pauses after each model call, so that its caller can stop it or let others have a turn."""


def survey(
    models: Models, keyframes: Sequence[Keyframe], video: Video, request: Request
) -> Slow[tuple[Tracks, dict[int, Role]]]:
    """The evidence for any sentence, and the tracks in it by serial."""
    roles = confirmed(keyframes)
    sittings = _sittings(tabulate(keyframes, roles, {}, 1), PROFILES[request.profile].portraits)
    by_index = {keyframes[row].index: sitters for row, sitters in sittings.items()}
    looks: dict[int, np.ndarray] = {}
    for frame in video(min(by_index)) if by_index else ():
        for number, box in by_index.pop(frame.index, ()):
            looks[number] = looks.get(number, 0) + models.appearance.looks([portrait(frame.image, box)])[0]
            yield
        if not by_index:
            break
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


def choose(models: Models, tracks: Tracks, sentence: str) -> dict[int, float]:
    """The chosen ids, with their confidences."""
    confidences = models.selector.choose(tracks, sentence) if len(tracks.ids) else np.zeros(0)
    pairs = zip(tracks.ids.tolist(), confidences.tolist(), strict=True)
    return {number: round(confidence, 4) for number, confidence in pairs if confidence > 0.5}


def cast(roles: dict[int, Role], choices: dict[int, dict[int, float]]) -> dict[int, Role]:
    """From each sentence's chosen ids to the chosen tracks by serial."""
    chosen = {}
    for serial, role in roles.items():
        if expressions := {number: ids[role.id] for number, ids in choices.items() if role.id in ids}:
            chosen[serial] = replace(role, expressions=expressions)
    return chosen
