"""Objects that move before a moving camera, as they truly are."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

OBJECTS = 22
"""Each world has this many, from which a scene is cast. The first may serve as the landmark."""


@dataclass(frozen=True)
class World:
    times: np.ndarray
    """(T,)"""
    aspect: float
    camera: np.ndarray
    """(T, 2, 3), as a tracker would estimate it."""
    centre: np.ndarray
    """(T, OBJECTS, 2) in fractions of the frame, which it may lie outside."""
    extent: np.ndarray
    """(T, OBJECTS, 2)"""
    velocity: np.ndarray
    """(T, OBJECTS, 3) over the ground, in the object's own size a second: right, down and growth."""
    visible: np.ndarray
    """(T, OBJECTS)"""

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average (T, OBJECTS, ...) values over the time that each object is in view."""
        return np.einsum("tn,tn...->n...", self.visible / np.maximum(self.visible.sum(0), 1), values)


def simulate_world(random: np.random.Generator, related: bool, eventful: bool) -> World:
    """If `related`, the first object differs in size from the rest, and many of them keep close to it.

    If `eventful`, most objects stop, start or turn back, and the clip is long enough to show it.
    """
    times = _keyframe_times(random, eventful)
    elapsed = np.diff(times, prepend=0)[:, None, None]
    aspect = random.choice([16 / 9, 4 / 3, 1, 0.89, 9 / 16], p=[0.6, 0.2, 0.05, 0.08, 0.07])
    stretch = np.array([aspect**0.5, aspect**-0.5])
    usual_size = np.exp(random.uniform(np.log(0.06), np.log(0.55)))
    size = usual_size * random.lognormal(0, random.uniform(0.15, 0.6), OBJECTS)
    size[0] *= random.lognormal(0, 0.7 * related)
    # Many videos have a few large figures before a backdrop of small ones, which mostly stand about.
    backdrop = (np.arange(OBJECTS) >= random.integers(2, 5)) & (random.random() < 0.5) & (usual_size > 0.13)
    size = np.where(backdrop, size * random.uniform(0.15, 0.5), size).clip(0.02, 0.8)
    shape = random.choice([0.4, random.lognormal(0.2, 0.5)]) * random.lognormal(0, 0.18, OBJECTS)
    on_ground = random.random() < 0.6
    velocity = _velocities(random, times, size, on_ground, eventful)
    velocity[:, backdrop & (random.random(OBJECTS) < 0.5)] *= 0.1

    place = random.uniform(0.04, 0.96, (OBJECTS, 2))
    place[:, 1] = 0.5 + (place[:, 1] - 0.5) * random.uniform(0.3, 1)
    if on_ground:
        place[:, 1] = (
            0.5 + random.uniform(0, 0.4) * np.log(size / usual_size).clip(-1) + random.normal(0, 0.05, OBJECTS)
        ).clip(0.1, 0.9)
    place[:2] = 0.5 + (place[:2] - 0.5) * random.uniform(0.2, 1)
    own = np.arange(OBJECTS)
    leader = np.where((own % 2 == 1) & (random.random(OBJECTS) < 0.2), own - 1, own)
    leader[random.random(OBJECTS) < 0.35 * related] = 0
    leader = leader[leader]
    offset = random.normal(0, 1, (OBJECTS, 2)) * random.choice([0.3, 0.5, 1.3], (OBJECTS, 1)) * (leader != own)[:, None]
    place = place[leader] + offset * ((size + size[leader]) / 2)[:, None] / stretch

    # Each object is at its place at a time of its own, so some come into view and some leave it.
    travel = np.cumsum(velocity * elapsed, axis=0)
    travel = (travel - travel[random.integers(len(times), size=OBJECTS), own])[:, leader]
    growth = np.exp(travel[..., 2:].clip(-1.2, 1.2))
    ground = travel[..., :2] * size[leader].clip(max=0.35)[:, None] / stretch
    velocity = velocity[:, leader] * (size[leader].clip(max=0.35) / size.clip(max=0.35))[:, None] ** [0.5, 0.5, 0]

    pan, zoom, camera = _camera(random, times, ground[:, random.integers(2)])
    parallax = random.normal(1, 0.1, (OBJECTS, 1))
    centre = 0.5 + (place - 0.5 + ground - (pan - pan.mean(0))[:, None] * parallax) * zoom[:, None, None]
    extent = size[:, None] * np.sqrt(shape)[:, None] ** [1, -1] / stretch * growth * zoom[:, None, None]
    inside = (np.abs(centre - 0.5) < 0.5 + 0.2 * extent).all(-1)
    return World(times, aspect, camera, centre, extent, velocity, inside & _unhidden(random, times))


def _keyframe_times(random: np.random.Generator, eventful: bool) -> np.ndarray:
    durations = [0, random.uniform(0.2, 2), random.uniform(2 + eventful, 6), random.uniform(6, 30)]
    duration = random.choice(durations, p=[0, 0, 0.85, 0.15] if eventful else [0.1, 0.16, 0.65, 0.09])
    gap = max(random.uniform(0.12, 0.45), duration / 60)
    gaps = gap * random.uniform(0.6, 1.4, round(duration / gap))
    return np.concatenate([[0], gaps.cumsum()])


def _velocities(
    random: np.random.Generator, times: np.ndarray, size: np.ndarray, on_ground: bool, eventful: bool
) -> np.ndarray:
    change = expit((times[:, None] - random.uniform(0.2, 0.8, OBJECTS) * times[-1]) * random.uniform(3, 10, OBJECTS))
    # Standing, going, stopping, starting, turning back.
    courses = np.stack([0 * change, 1 + 0 * change, 1 - change, change, 1 - 2 * change])
    shares = [0.08, 0.22, 0.34, 0.22, 0.14] if eventful else [0.24, 0.52, 0.08, 0.08, 0.08]
    course = courses[random.choice(5, OBJECTS, p=shares), :, np.arange(OBJECTS)].T
    speed = random.lognormal(0, 0.4) * random.lognormal(0, 0.45, OBJECTS) * (0.12 / size.clip(0.12)) ** 0.5
    level = random.choice([0, np.pi], OBJECTS) + random.normal(0, 0.3, OBJECTS)
    angle = np.where(random.random(OBJECTS) < 0.6, level, random.uniform(0, 2 * np.pi, OBJECTS))
    angle = angle + random.normal(0, 0.12, OBJECTS) * np.sqrt(times)[:, None]
    across, down = np.cos(angle), np.sin(angle)
    if on_ground:
        down, growth = down * random.uniform(0.1, 0.8), down * random.uniform(0.05, 0.3)
    else:
        growth = random.normal(0, 0.15, OBJECTS) * (random.random(OBJECTS) < 0.4) + 0 * down
    sway = random.normal(0, random.uniform(0.02, 0.15), (len(times), OBJECTS, 3)) * [1, 0.5, 0.1]
    return np.stack([across, down, growth], -1) * (course * speed)[..., None] + sway


def _camera(random: np.random.Generator, times: np.ndarray, followed: np.ndarray) -> tuple[np.ndarray, ...]:
    """Where it points, its zoom, and the estimate of its movement, which a large subject can drag along."""
    kind = random.choice(["fixed", "panning", "following"], p=[0.5, 0.15, 0.35])
    if kind == "fixed":
        pan, zoom, gain, error = np.zeros((len(times), 2)), np.ones(len(times)), 1.0, 0.0003
    else:
        pan = (
            followed * random.uniform(0.7, 1)
            if kind == "following"
            else times[:, None] * random.normal(0, [0.08, 0.02])
        )
        pan = pan + random.normal(0, 0.004, pan.shape).cumsum(0)
        zoom = np.exp((random.normal(0, 0.08) * (random.random() < 0.3) * (times - times.mean())).clip(-0.7, 0.7))
        gain, error = random.uniform(0.2, 1) if random.random() < 0.15 else 1.0, 0.003
    ratio = zoom / np.concatenate([zoom[:1], zoom[:-1]])
    shift = (0.5 * (1 - ratio))[:, None] - gain * np.diff(pan, axis=0, prepend=pan[:1]) * zoom[:, None]
    camera = np.concatenate([ratio[:, None, None] * np.eye(2), shift[..., None]], -1)
    return pan, zoom, camera + random.normal(0, error, camera.shape) * np.array([0.3, 0.3, 1])


def _unhidden(random: np.random.Generator, times: np.ndarray) -> np.ndarray:
    """A few objects come from behind something, or go there."""
    moment, way = random.uniform(0.15, 0.85, OBJECTS) * times[-1], random.choice(3, OBJECTS, p=[0.92, 0.04, 0.04])
    return (way == 0) | ((times[:, None] >= moment) == (way == 1))
