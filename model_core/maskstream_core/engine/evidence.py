"""What a sentence is judged by: tracks as arrays, and crops of them for SigLIP."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from maskstream_core.engine.canvas import prominence
from maskstream_core.engine.state import Keyframe, Role
from maskstream_core.geometry import cut, grown, resize
from maskstream_core.interfaces import Tracks
from maskstream_core.minqvis.gate import unit

_PORTRAIT = 224
_GREY = (128, 128, 128)


def confirmed(keyframes: Sequence[Keyframe]) -> dict[int, Role]:
    """By serial: each track that has earned an id, with the last label that it had."""
    return {s.serial: Role(s.id, s.label) for keyframe in keyframes for s in keyframe.sightings if s.id}


def cast(roles: Mapping[int, Role], choices: Mapping[int, Mapping[int, float]]) -> dict[int, Role]:
    """From the ids and confidences that each sentence chose, to the chosen tracks by serial."""
    chosen = {}
    for serial, role in roles.items():
        if expressions := {number: round(ids[role.id], 4) for number, ids in choices.items() if role.id in ids}:
            chosen[serial] = Role(role.id, role.label, expressions)
    return chosen


def tabulate(
    keyframes: Sequence[Keyframe], roles: Mapping[int, Role], looks: Mapping[int, np.ndarray], width: int
) -> Tracks:
    """`roles` is by serial, and `looks`, of `width` numbers each, by id."""
    labels = dict(sorted((role.id, role.label) for role in roles.values()))
    columns = {number: column for column, number in enumerate(labels)}
    scores = np.zeros((len(keyframes), len(columns)), np.float32)
    boxes = np.zeros((*scores.shape, 4), np.float32)
    for row, keyframe in enumerate(keyframes):
        for sighting in keyframe.sightings:
            if sighting.serial in roles:
                place = row, columns[roles[sighting.serial].id]
                scores[place], boxes[place] = sighting.score, sighting.box
    vectors = np.array([looks.get(number, np.zeros(width)) for number in labels], np.float32).reshape(-1, width)
    return Tracks(
        ids=np.array(list(labels), int),
        labels=tuple(labels.values()),
        looks=unit(vectors),
        times=np.array([keyframe.time for keyframe in keyframes]),
        camera=np.array([np.eye(2, 3) if k.camera is None else k.camera for k in keyframes], np.float32),
        scores=scores,
        boxes=boxes,
        aspect=keyframes[-1].aspect,
    )


def standing(tracks: Tracks) -> np.ndarray:
    """(T, N): how prominent each track is on each keyframe."""
    return prominence(tracks.boxes, tracks.scores)


def portrait(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """An object with a little of its surroundings, in its true shape on a grey square."""
    pixels = cut(image, grown(box, 0.08))[0]
    height, width = (max(1, round(side * _PORTRAIT / max(pixels.shape[:2]))) for side in pixels.shape[:2])
    top, left = (_PORTRAIT - height) // 2, (_PORTRAIT - width) // 2
    margins = top, _PORTRAIT - height - top, left, _PORTRAIT - width - left
    return cv2.copyMakeBorder(resize(pixels, (height, width)), *margins, cv2.BORDER_CONSTANT, value=_GREY)
