"""Where things are in a staged scene, as a camera above a flat ground sees them.

Places are in the frame's heights from its top middle. Whatever stands at a depth of 1 has its foot on the lower edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

_NEAREST = 0.3
_STEPS_A_SECOND = 30


@dataclass(frozen=True)
class Ground:
    horizon: float
    """Its place down the frame. Far above the frame, there is hardly any perspective."""
    height: float
    """Of an ordinary actor at a depth of 1."""
    aspect: float

    def spot(self, random: np.random.Generator) -> np.ndarray:
        """The side and the depth of a place in view, where an actor is large enough to be seen."""
        top = max(self.horizon + (1 - self.horizon) * min(0.1 / self.height, 0.8), min(0.2 + 0.5 * self.height, 0.6))
        depth = (1 - self.horizon) / (random.uniform(top, 1.05) - self.horizon)
        return np.array([random.uniform(-0.5, 0.5) * self.aspect * depth, depth])

    def seen(self, places: np.ndarray) -> np.ndarray:
        """From (T, 3) sides, depths and lifts to (T, 3): x, the foot's y, and the height, which is 0 once past."""
        side, depth, lift = places.T
        near = depth.clip(_NEAREST)
        foot = self.horizon + (1 - self.horizon - lift) / near
        return np.column_stack([side / near, foot, self.height / near * (depth > _NEAREST)])

    @property
    def stride(self) -> np.ndarray:
        """An actor's height as a step sideways and as one in depth."""
        return self.height * np.array([1, 1 / max(1, 1.5 * (1 - self.horizon))])


def any_of[Item](random: np.random.Generator, items: Sequence[Item]) -> Item:
    return items[int(random.integers(len(items)))]


def log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def wander(random: np.random.Generator, times: np.ndarray, seconds: float, width: int = 1) -> np.ndarray:
    """(T, width) smooth noise of about unit size, which changes over so many seconds."""
    grid = np.arange(0, times[-1] + 0.1, 1 / _STEPS_A_SECOND)
    sigma, margin = seconds * _STEPS_A_SECOND, round(3 * seconds * _STEPS_A_SECOND)
    noise = gaussian_filter1d(random.normal(size=(width, len(grid) + 2 * margin)), sigma)[:, margin:]
    return np.column_stack([np.interp(times, grid, own[: len(grid)]) for own in noise]) * (3.5 * sigma) ** 0.5


def _travelled(times: np.ndarray, velocities: np.ndarray, through: np.ndarray, when: float) -> np.ndarray:
    places = np.cumsum(velocities * np.diff(times, prepend=0)[:, None], 0)
    return np.pad(places - places[np.abs(times - when).argmin()] + through, ((0, 0), (0, 1)))


def walkers(random: np.random.Generator, ground: Ground, times: np.ndarray, count: int) -> list[np.ndarray]:
    """They cross, stop, turn, stand about and go in pairs. The camera may walk among them."""
    paths, street = list[np.ndarray](), random.choice([0, np.pi / 2, random.uniform(0, np.pi)])
    pace = log_uniform(random, 0.5, 2.0)
    advance = np.outer(times - times[-1] / 2, [0, ground.stride[1], 0]) * random.choice([0, 0, 0, 0.7])
    while len(paths) < count:
        bearing = street + np.pi * random.integers(2) + random.normal(0, random.choice([0.15, 1.5]))
        heading = bearing + random.choice([0.1, 0.3, 1.2]) * wander(random, times, 1.2)
        usual = pace * random.uniform(0.5, 1.0) * random.choice([0.03, 1], p=[0.2, 0.8])
        speed = usual * (1 + random.choice([0.1, 0.1, 1.0]) * wander(random, times, 0.9)).clip(0, 1.6)
        velocities = speed * np.hstack([np.cos(heading), np.sin(heading)]) * ground.stride
        when, through = random.uniform(0, times[-1]), ground.spot(random)
        path = _travelled(times, velocities, through, when) - advance + advance[np.abs(times - when).argmin()]
        paths.append(path)
        while random.random() < 0.3:
            apart = random.normal(0, 0.4, 2) + 0.12 * wander(random, times, 1.5, 2)
            paths.append(path + np.pad(apart * ground.stride, ((0, 0), (0, 1))))
    return paths


def traffic(random: np.random.Generator, ground: Ground, times: np.ndarray, count: int) -> list[np.ndarray]:
    """One after another down a few lanes, so that each comes where the last has just been."""
    heading, paths = random.choice([0, np.pi / 2, np.pi / 2]) + random.normal(0, 0.2), []
    along, across = (np.array([np.cos(own), np.sin(own)]) * ground.stride for own in (heading, heading + np.pi / 2))
    middle, pace, lanes = ground.spot(random) * [0.3, 1], log_uniform(random, 1.5, 14), random.integers(1, 5)
    jam = (1 + random.choice([0, 0, 0.7]) * wander(random, times, 1.5)).clip(0)
    for lane in range(lanes):
        speed = pace * random.uniform(0.7, 1.3) * random.choice([-1, 1])
        gaps = 2.5 / abs(speed) + random.exponential(times[-1] * lanes / count, count)
        for when in (own for own in np.cumsum(gaps) - gaps[0] * random.random() if own < times[-1]):
            through = middle + (1.8 * (lane - lanes / 2) + random.normal(0, 0.15)) * across
            paths.append(_travelled(times, speed * random.uniform(0.95, 1.05) * jam * along, through, when))
    return paths[: 2 * count]


def shells(random: np.random.Generator, ground: Ground, times: np.ndarray, count: int) -> list[np.ndarray]:
    """In a row. Two at a time change places, one behind the other, or go half-way and turn back."""
    count, middle = min(count, 4), ground.spot(random) * [0.1, 1]
    gap = min(random.uniform(0.9, 1.6) * ground.height, 0.8 * ground.aspect * middle[1] / count)
    sides = np.tile((np.arange(count) - (count - 1) / 2) * gap, (len(times), 1))
    depths, start, pace = np.zeros_like(sides), random.uniform(0.1, 0.6), log_uniform(random, 0.7, 2.5)
    while start < times[-1] and count > 1:
        pair, seconds = random.choice(count, 2, replace=False), pace * random.uniform(0.8, 1.2)
        share = ((times - start) / seconds).clip(0, 1)
        way = (1 - np.cos(np.pi * share)) / 2 if random.random() < 0.85 else 0.4 * np.sin(np.pi * share) ** 2
        sides[:, pair] += np.outer(way, sides[-1, pair[::-1]] - sides[-1, pair])
        depths[:, pair] += np.outer(np.sin(np.pi * share), [1, -1]) * random.uniform(0.1, 0.6) * ground.stride[1]
        start += seconds + random.exponential(0.3)
    return [np.column_stack([middle[0] + a, middle[1] + b, 0 * a]) for a, b in zip(sides.T, depths.T, strict=True)]


def players(random: np.random.Generator, ground: Ground, times: np.ndarray, count: int) -> list[np.ndarray]:
    """They dart about and jump, and may leave the frame and come back."""
    seconds, paths = log_uniform(random, 0.35, 1.5), []
    reach = min(log_uniform(random, 0.4, 2.5) * seconds, 0.5 / ground.height)
    for _ in range(count):
        places = ground.spot(random) * [0.6, 1] + reach * wander(random, times, seconds, 2) * ground.stride
        lift = random.choice([0, 0, 0.6]) * ground.height * wander(random, times, 0.25).clip(0)
        paths.append(np.hstack([places, lift]))
    return paths


def subjects(random: np.random.Generator, ground: Ground, times: np.ndarray, count: int) -> list[np.ndarray]:
    """Close to the camera, as what a video is about. They come nearer and go off."""
    seconds = log_uniform(random, 0.6, 2)
    return [
        np.column_stack([random.normal(0, 0.25) + 0.3 * side, 1.15 * np.exp(0.25 * depth), 0.08 * lift])
        for side, depth, lift in (wander(random, times, seconds, 3).T for _ in range(count))
    ]
