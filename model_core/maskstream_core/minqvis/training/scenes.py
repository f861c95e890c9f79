"""Staged scenes: cut-outs move over a still, under a camera that pans, shakes, zooms and cuts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from maskstream_core.geometry import areas
from maskstream_core.grounding.training.photos import Photo
from maskstream_core.minqvis.training import world
from maskstream_core.minqvis.training.cutouts import Cutout, patch_of
from maskstream_core.minqvis.training.world import Ground, any_of, log_uniform, wander

VEHICLES = ("car", "truck", "bus", "motorcycle")


class Kind(NamedTuple):
    share: float
    paths: Callable[[np.random.Generator, Ground, np.ndarray, int], list[np.ndarray]]
    counts: tuple[int, int]
    heights: tuple[float, float]
    labels: tuple[str, ...]
    """Those that it mostly casts. Empty means any."""
    twins: float
    """The share of its scenes in which one cut-out plays many parts."""
    passing: bool = False


KINDS = {
    "walkers": Kind(0.42, world.walkers, (6, 22), (0.2, 1.0), ("person",), 0.15, True),
    "traffic": Kind(0.15, world.traffic, (5, 14), (0.15, 0.45), VEHICLES, 0.35, True),
    "shells": Kind(0.08, world.shells, (2, 5), (0.22, 0.45), (), 0.9),
    "players": Kind(0.15, world.players, (2, 8), (0.18, 0.8), ("person",), 0.3),
    "subject": Kind(0.12, world.subjects, (1, 3), (0.3, 0.9), (), 0.1),
    "still": Kind(0.08, world.players, (0, 1), (0.3, 0.4), (), 0),
}


@dataclass(frozen=True)
class Actor:
    cutout: Cutout
    places: np.ndarray
    """(T, 3) as `Ground.seen` gives them."""
    depths: np.ndarray
    poses: np.ndarray
    """(T, 4): which of the cut-out's, its width (negative when mirrored), its lean, and the spread of its legs."""
    tints: np.ndarray
    """(T, 2, 3, 4): a map of colours for its upper half and its lower."""


@dataclass(frozen=True)
class Scene:
    kind: str
    label: str
    """What most of its actors are."""
    times: np.ndarray
    aspect: float
    backdrop: Photo
    actors: Sequence[Actor]
    camera: np.ndarray
    """(T, 3): a shift in x and y, and a zoom."""
    cuts: np.ndarray
    softness: float
    quality: int
    """A blur in the frame's heights, and JPEG's quality."""


def stage(
    random: np.random.Generator, times: np.ndarray, photos: Sequence[Photo], cast: Sequence[Cutout], length: float
) -> Scene:
    """`length` is 1 for a short scene. In a longer one, more pass through."""
    name = str(random.choice(list(KINDS), p=[own.share for own in KINDS.values()]))
    kind, aspect = KINDS[name], random.choice([16 / 9, 16 / 9, 4 / 3, 9 / 16], p=[0.4, 0.3, 0.25, 0.05])
    height = log_uniform(random, *kind.heights)
    ground = Ground(min(1 - height * log_uniform(random, 0.7, 1.5 if name == "subject" else 6), 0.55), height, aspect)
    usual = kind.labels if random.random() < 0.85 else ()
    labels = [own.label for own in cast if own.label in usual] or [any_of(random, cast).label]
    fitting = [own for own in cast if own.label in labels]
    weights = np.array([_casting_weight(own) for own in fitting])
    drawn = [fitting[n] for n in random.choice(len(fitting), 40, p=weights / weights.sum())]
    drawn, has_twins = list({id(own): own for own in drawn}.values()), random.random() < kind.twins
    drawn = drawn[: random.integers(1, 3)] if has_twins else drawn
    liveliness, drab = random.uniform(0.2, 1) * (1 if "person" in labels else random.choice([0.2, 1])), random.random()
    liveliness *= 2 if name == "subject" else 1

    actors = []
    for number, path in enumerate(
        kind.paths(random, ground, times, round(random.integers(*kind.counts) * length**kind.passing))
    ):
        colours = np.eye(3) if has_twins else _recolouring(random, drab, number >= len(drawn))
        size = 1 if has_twins else random.uniform(0.85, 1.1)
        actors.append(_acting(random, drawn[number % len(drawn)], ground, path, times, size, liveliness, colours))
    for _ in range(random.poisson(0.7)):
        path = np.tile([*ground.spot(random), 0], (len(times), 1))
        patch = patch_of(any_of(random, photos), random)
        actors.append(_acting(random, patch, ground, path, times, random.uniform(1, 2), 0, np.eye(3)))

    cuts = (random.random(len(times)) < np.diff(times, prepend=0) / 2) & (random.random() < 0.15)
    cuts &= np.cumsum(cuts) <= 4
    camera = _camera(random, times, cuts, actors[0].places if name == "subject" else None)
    # After a cut, some of the actors are others.
    for place in np.flatnonzero(cuts):
        for number in np.flatnonzero(random.random(len(actors)) < 0.4).tolist():
            own, is_before = actors[number], (np.arange(len(times)) < place)[:, None]
            actors[number] = replace(own, places=own.places * is_before)
            actors.append(replace(own, cutout=any_of(random, fitting), places=own.places * ~is_before))
    backdrop, softness = (
        _backdrop(random, photos, name != "still"),
        random.choice([0, 0.0015, 0.003], p=[0.6, 0.3, 0.1]),
    )
    return Scene(
        name, drawn[0].label, times, aspect, backdrop, actors, camera, cuts, softness, int(random.integers(35, 92))
    )


def _casting_weight(cutout: Cutout) -> float:
    """A video's few subjects are worth more than their number, and a whole person more than a bust."""
    tall, wide = cutout.poses[len(cutout.poses) // 2].shape[:2]
    return (3 if len(cutout.poses) > 1 else 1) * (0.08 if cutout.label == "person" and tall < 1.9 * wide else 1)


def _backdrop(random: np.random.Generator, photos: Sequence[Photo], has_actors: bool) -> Photo:
    """The detector goes by context, and sees no passer-by on a close-up of a meal."""
    room = np.array([1.01 - areas(own.boxes[own.counted]).max(initial=0) for own in photos]) ** (7 * has_actors)
    return photos[random.choice(len(photos), p=room / room.sum())]


def _recolouring(random: np.random.Generator, drab: float, is_repeated: bool) -> np.ndarray:
    """In a `drab` scene, everybody wears dark greys."""
    turn = cv2.Rodrigues(np.ones(3) / 3**0.5 * random.normal(0, 2.0 if is_repeated else 0.3))[0]
    greyness = drab**2 * random.uniform(0.5, 1)
    return ((1 - greyness) * turn + greyness / 3) * random.uniform(0.7, 1.15) * (1 - 0.3 * greyness)


def _acting(
    random: np.random.Generator,
    cutout: Cutout,
    ground: Ground,
    path: np.ndarray,
    times: np.ndarray,
    size: float,
    liveliness: float,
    colours: np.ndarray,
) -> Actor:
    """A still's object has one pose, so bending, turning and changing light stand in for the others."""
    tall, wide = cutout.poses[0].shape[:2]
    places = ground.seen(path) * [1, 1, size * min(1, 1.4 * tall / wide)]
    places[:, 2] *= np.exp(0.04 * liveliness * wander(random, times, 0.4)[:, 0])
    last = len(cutout.poses) - 1
    pose = np.abs((random.uniform(0, 2 * last) + random.uniform(3, 9) * times) % max(2 * last, 1) - last) * (last > 0)
    facing = np.sign(random.normal(0, 2) + liveliness * wander(random, times, 1.5)[:, 0])
    width = facing * np.exp(0.15 * liveliness * wander(random, times, 0.5)[:, 0])
    lean = 0.07 * liveliness * wander(random, times, 0.4)[:, 0]
    legs = 0.35 * liveliness * np.sin(random.uniform(0, 7) + random.uniform(8, 13) * times) * (cutout.label == "person")
    light = np.exp(0.2 * liveliness * wander(random, times, 1.2))[..., None, None]
    drift = (0.015 + 0.05 * liveliness) * wander(random, times, 1.0, 24).reshape(-1, 2, 3, 4) * [1, 1, 1, 70]
    tints = light * np.pad(colours, ((0, 0), (0, 1))) + drift
    return Actor(cutout, places, path[:, 1], np.column_stack([pose, width, lean, legs]), tints)


def _camera(random: np.random.Generator, times: np.ndarray, cuts: np.ndarray, subject: np.ndarray | None) -> np.ndarray:
    sweep, shake = random.choice([0, 0.05, 0.2], p=[0.45, 0.3, 0.25]), random.choice([0, 0.004, 0.012])
    camera = sweep * wander(random, times, log_uniform(random, 0.6, 3), 3) * [1, 0.35, 0.7]
    camera += shake * (sweep > 0) * wander(random, times, 0.08, 3)
    camera += random.normal(0, [0.2, 0.08, 0.3], (cuts.sum() + 1, 3))[np.cumsum(cuts)] * cuts.any()
    if subject is not None:
        camera[:, 0] += random.uniform(0, 1) * (subject[:, 0] - subject[:, 0].mean()).clip(-0.6, 0.6)
    return np.column_stack([camera[:, :2], np.exp(camera[:, 2])])
