"""Where a track is heading, by two Kalman filters: one that follows each turn, and one that holds its line.

A course is (2, 5, 4). For each filter it has the value, its rate, and their three covariances, of the centre's x and y
and of the log of the width and the height. The centre's covariances are in the box's own size.
"""

import numpy as np

from maskstream_core.geometry import centres

_AGILITY = np.array([[3.0, 3.0, 0.6, 0.6], [0.35, 0.25, 0.12, 0.08]]) ** 2
_NOISE = np.array([0.06, 0.05, 0.12, 0.06]) ** 2
_FIRST_RATE = np.array([3.0, 2.0, 0.4, 0.4]) ** 2
_GROWTH_SECONDS = 1.0
"""How long a change of size is taken to go on."""


def _values(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([centres(boxes), np.log((boxes[..., 2:] - boxes[..., :2]).clip(1e-4))], -1)


def begun(boxes: np.ndarray) -> np.ndarray:
    """(N, 2, 5, 4)"""
    courses = np.zeros((len(boxes), 2, 5, 4))
    courses[:, :, 0], courses[:, :, 2], courses[:, :, 4] = _values(boxes)[:, None], _NOISE, _FIRST_RATE
    return courses


def advanced(courses: np.ndarray, seconds: float, camera: np.ndarray) -> np.ndarray:
    value, rate, spread, joint, pace = np.moveaxis(courses, -2, 0).copy()
    # What nears the camera at a steady speed grows and moves ever faster.
    growth = np.median([rate[..., 2], rate[..., 3], 0 * rate[..., 3]], 0)[..., None]
    nearing = 1 / (1 - growth * seconds).clip(0.4, 2)
    value += rate * seconds * nearing
    rate[..., :2] *= nearing**2
    rate[..., 2:] *= np.exp(-seconds / _GROWTH_SECONDS)
    value[..., :2] = (value[..., :2] @ camera[:, :2].T + camera[:, 2]).clip(-3, 4)
    value[..., 2:] = (value[..., 2:] + np.log(np.abs(np.diag(camera)).clip(0.1))).clip(-7, 1)
    spread += 2 * seconds * joint + seconds**2 * pace + _AGILITY * seconds**3 / 3
    joint += seconds * pace + _AGILITY * seconds**2 / 2
    return np.stack([value, rate.clip(-20, 20), spread, joint, pace + _AGILITY * seconds], -2)


def corrected(courses: np.ndarray, boxes: np.ndarray, crowding: np.ndarray) -> np.ndarray:
    """A box that overlaps another, or has changed its size, may be a part or a pair, and counts for less."""
    value, rate, spread, joint, pace = np.moveaxis(courses, -2, 0)
    surprise = _values(boxes)[:, None] - value
    total = spread + _NOISE * (1 + 8 * crowding[:, None, None]) + np.tile(surprise[..., 2:], 2) ** 2 / [4, 4, 8, 8]
    gain, rate_gain = spread / total, joint / total
    parts = value + gain * surprise, rate + rate_gain * surprise, (1 - gain) * spread, (1 - gain) * joint
    return np.stack([*parts, pace - rate_gain * joint], -2)


def boxes_on(courses: np.ndarray) -> np.ndarray:
    """(..., 2, 4)"""
    centre, half = courses[..., 0, :2], np.exp(courses[..., 0, 2:]) / 2
    return np.concatenate([centre - half, centre + half], -1)


def velocities(courses: np.ndarray) -> np.ndarray:
    """(..., 2, 2) in the box's own size a second."""
    return courses[..., 1, :2] / np.exp(courses[..., 0, 2:].mean(-1, keepdims=True))


def doubts(courses: np.ndarray) -> np.ndarray:
    """(..., 2) how far off the centre may be, in the box's own size."""
    return np.sqrt(courses[..., 2, :2].mean(-1) + _NOISE[0])
