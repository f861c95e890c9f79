"""How each track lies and moves, with the camera's movement taken out."""

import numpy as np

from maskstream_core.table import TrackTable

_EDGE = 0.012
"""A side of a box this close to the frame's is taken to be cut off by it."""
_SMOOTHING = 0.7
"""Seconds over which a velocity is measured. Over less, a box's jitter outweighs a slow walk."""


def squash(values: np.ndarray, unit: float) -> np.ndarray:
    """Linear below `unit` and logarithmic above it, up to a bound, so that no video is far from those trained on."""
    return np.arcsinh(values / unit).clip(-4, 4) / 2


class Motion:
    """One row for each detection, by track and then by time, so that the cost is that of what was seen.

    A row knows its track's past and nothing of its future. Movement is measured in the track's own size, which makes
    a walk the same near and far, and has three axes: right, down, and growth (towards the camera).
    """

    def __init__(self, tracks: TrackTable) -> None:
        self.track, self.keyframe = tracks.track, tracks.keyframe
        self.times = tracks.times - tracks.times[0]
        self.time = self.times[self.keyframe]
        self.frame, self.score = tracks.frames[self.keyframe], tracks.scores
        self.box = tracks.boxes.astype(float)
        self.rows = np.arange(len(self.track))
        self.first = np.searchsorted(self.track, self.track)
        self.last = np.searchsorted(self.track, self.track, side="right") - 1
        self.count = self.rows - self.first + 1
        self.age = self.time - self.time[self.first]

        self.stretch = np.array([tracks.aspect**0.5, tracks.aspect**-0.5])
        self.centre = (self.box[:, :2] + self.box[:, 2:]) / 2
        self.extent = np.maximum(self.box[:, 2:] - self.box[:, :2], 1e-3)
        self.size = np.sqrt(self.extent.prod(1))
        self.margins = np.concatenate([self.box[:, :2], 1 - self.box[:, 2:]], 1)
        self.usual_size = self.mean(self.size)

        self.travel = self.total(self._steps(tracks.camera))
        clock = self.time + self.track * (self.times[-1] + 2 * _SMOOTHING)
        earlier = np.maximum(np.searchsorted(clock, clock - _SMOOTHING, side="right") - 1, self.first)
        elapsed = np.maximum(self.time - self.time[earlier], _SMOOTHING / 2)
        self.velocity = (self.travel - self.travel[earlier]) / elapsed[:, None]
        self.screen_velocity = (self.centre - self.centre[earlier]) / elapsed[:, None]
        self.speed = np.linalg.norm(self.velocity, axis=1)
        self.mean_velocity = self.travel / np.maximum(self.age, _SMOOTHING / 2)[:, None]
        self.mean_speed = self.total(self.speed) / np.maximum(self.count - 1, 1)
        self.early = np.minimum(np.searchsorted(clock, clock[self.first] + _SMOOTHING), self.rows)
        self.peak_speed = self.peak(self.speed)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The running sum within each track."""
        sums = np.cumsum(values, axis=0, dtype=float)
        return sums - (sums - values)[self.first]

    def mean(self, values: np.ndarray) -> np.ndarray:
        return (self.total(values).T / self.count).T

    def peak(self, values: np.ndarray) -> np.ndarray:
        """The running maximum within each track."""
        lift = self.track * (np.ptp(values) + 1)
        return np.maximum.accumulate(values + lift) - lift

    def moment(self) -> np.ndarray:
        """(rows, C): what holds at each detection."""
        return np.column_stack(
            [
                4 * self.centre - 2,
                np.log(self.extent / 0.2),
                2 * self.score - 1,
                squash(self.margins.min(1), 0.03),
                squash(self.velocity, 0.25),
                squash(self.time, 1),
                squash(self.age, 1),
            ]
        )

    def history(self, live: bool) -> np.ndarray:
        """(rows, C): each track summed up as far as each detection."""
        margin, rightward = self.margins.min(1), self.travel[:, 0]
        sides = self.margins[:, ::2].min(1)
        outward = np.concatenate([-self.screen_velocity, self.screen_velocity], 1)
        exit_rate = (outward / (self.margins + np.tile(self.extent, 2) / 2)).max(1)
        early, late = self.velocity[self.early], self.velocity
        return np.column_stack(
            [
                4 * self.mean(self.centre) - 2,
                4 * self.centre[self.first] - 2,
                4 * self.centre - 2,
                np.log(self.usual_size / 0.2),
                np.log(self.mean(self.extent[:, 0] / self.extent[:, 1]) * self.stretch[0] ** 2),
                4 * self.mean(self.score) - 3,
                2 * self.count / (self.keyframe - self.keyframe[self.first] + 1) - 1,
                2 * self.count / (self.keyframe + 1 if live else len(self.times)) - 1,
                squash(self.count - 1, 2),
                squash(self.age, 1),
                squash(self.travel, 0.4),
                squash(self.mean_velocity, 0.15),
                squash(np.abs(self.mean_velocity), 0.15),
                squash(np.linalg.norm(self.mean_velocity, axis=1), 0.15),
                self.travel / (np.linalg.norm(self.travel, axis=1, keepdims=True) + 0.2),
                squash(np.column_stack([self.mean_speed, self.peak_speed, self.speed[self.early], self.speed]), 0.25),
                squash(np.column_stack([early[:, 0], late[:, 0], (early * late).sum(1)]), 0.25),
                squash(self.peak(rightward) + self.peak(-rightward) - np.abs(rightward), 0.3),
                2 * self.mean(self.speed > 0.35) - 1,
                squash(self.centre - self.centre[self.first], 0.1),
                squash(self.time[self.first], 0.3),
                squash(np.column_stack([margin[self.first], sides[self.first], margin, sides]), 0.03),
                squash(exit_rate, 0.3),
                squash(self.times[-1] - self.time, 0.3) * (not live),
                np.full(len(margin), live),
            ]
        )

    def _steps(self, camera: np.ndarray) -> np.ndarray:
        """(rows, 3): the movement since the track's previous detection."""
        before = np.maximum(self.rows - 1, self.first)
        # Summing the maps, in place of composing them, is right to first order, and cannot overflow in a long video.
        drift = np.cumsum(camera - np.eye(2, 3), axis=0)
        drift = drift[self.keyframe] - drift[self.keyframe[before]]
        corners = self.box.reshape(-1, 2, 2)
        carried = corners[before] + corners[before] @ drift[:, :, :2].transpose(0, 2, 1) + drift[:, None, :, 2]
        # A side that the frame cuts off says nothing of where its object goes.
        free = (np.minimum(self.margins, self.margins[before]) > _EDGE).reshape(-1, 2, 2)
        shift = ((corners - carried) * free).sum(1) / np.maximum(free.sum(1), 1)
        growth = np.log(self.extent / np.maximum(carried[:, 1] - carried[:, 0], 1e-3))
        # Height is the steadier measure: a walker's width swings with each stride.
        whole = free.all(1)
        growth = np.where(whole[:, 1], growth[:, 1], growth[:, 0] * whole[:, 0] / 2)
        growth = growth.clip(-0.3, 0.3) * (before != self.rows)
        return np.column_stack([shift * self.stretch / self.usual_size.clip(0.02, 0.35)[:, None], growth])
