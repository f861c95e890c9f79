"""What each cue means, judged on the true world. These rules label the training data; no request ever meets them."""

from functools import cached_property

import numpy as np

from maskstream_core.mtcm.simulation.world import World

Cues = frozenset[str]
"""The reader's cues in a sentence. Also "described" if it gives details of looks, and "wordy" if it says yet more."""

MOVEMENTS = (
    *("leftward", "rightward", "upward", "downward", "approaches", "recedes", "moves", "still"),
    *("active", "resting", "fast", "slow", "stays", "alone", "together", "turns"),
)
EVENTS = ("stops", "starts", "enters", "leaves")
PLACES = ("left", "right", "top", "bottom", "centre", "near", "far")
SCALES = ("large", "small", "fastest", "slowest", "first", "last")
RELATIONS = ("with", "beside", "above", "below", "left_of", "right_of", "follows", "precedes", "toward", "away")
NEGATABLE = ("leftward", "rightward", "moves", "still", "active", "stops", "leaves", "with", "above", "beside")


def _between(values: np.ndarray, no: float, yes: float) -> np.ndarray:
    """1 or more where a condition plainly holds, 0 or less where it plainly does not, and doubtful in between."""
    return (values - no) / (yes - no)


def _all(*degrees: np.ndarray) -> np.ndarray:
    return np.min(degrees, axis=0)


class Facts:
    """Arrays with one value for each object of a world."""

    def __init__(self, world: World, random: np.random.Generator) -> None:
        self.world = world
        visible, times = world.visible, world.times
        self.first, self.last = visible.argmax(0), len(times) - 1 - visible[::-1].argmax(0)
        self.velocity = world.mean(world.velocity)
        self.speeds = np.linalg.norm(world.velocity, axis=-1)
        self.speed = world.mean(self.speeds)
        self.moves = _between(np.maximum(np.linalg.norm(self.velocity, axis=1), self.speed - 0.12), 0.12, 0.2)
        self.size = world.mean(np.sqrt(world.extent.prod(-1))) + 1e-6
        # People say where something is by the first frame, or by the clip as a whole.
        opening = random.choice([0, 0.6], p=[0.7, 0.3]) * visible[0][:, None]
        self.place = opening * world.centre[0] + (1 - opening) * world.mean(world.centre)
        self.stretch = np.array([world.aspect**0.5, world.aspect**-0.5])
        apart = (world.centre - world.centre[:, :1]) * self.stretch / ((self.size + self.size[0]) / 2)[:, None]
        self.offset, self.distances = world.mean(apart), np.linalg.norm(apart, axis=-1)
        self.distance = world.mean(self.distances)
        self.prominence = self.size * visible.mean(0) * np.exp(-2 * ((self.place - 0.5) ** 2).sum(1)) + 1e-9

    def degrees(self, conditions: Cues, negated: bool, company: np.ndarray) -> np.ndarray:
        """The degree to which each object meets all the conditions. `company` are those it may be together with."""
        if not conditions:
            return np.ones(len(self.size))
        known = self._conditions
        if conditions & {"alone", "together"}:
            together = self._together(company)
            known = known | {"together": together, "alone": 1 - together}
        degrees = _all(*(known[cue] for cue in conditions))
        return 1 - degrees if negated else degrees

    @cached_property
    def _conditions(self) -> dict[str, np.ndarray]:
        """For each cue that an object meets or not by itself, the degree to which it does."""
        times, own = self.world.times, np.arange(len(self.size))
        right, down, growth = self.velocity.T
        early, late = self.world.velocity[self.first, own], self.world.velocity[self.last, own]
        early_speed, late_speed = self.speeds[self.first, own], self.speeds[self.last, own]
        enters = _between(times[self.first], 0, 0.4)
        leaves = _between(times[-1] - times[self.last], 0, 0.3)
        return {
            "leftward": _between(-right, 0.1, 0.3),
            "rightward": _between(right, 0.1, 0.3),
            "upward": _all(_between(-down, 0.1, 0.25), _between(-down / (abs(right) + 0.01), 0.3, 0.7)),
            "downward": _all(_between(down, 0.1, 0.25), _between(down / (abs(right) + 0.01), 0.3, 0.7)),
            "approaches": _between(growth, 0.03, 0.08),
            "recedes": _between(-growth, 0.03, 0.08),
            "moves": self.moves,
            "active": self.moves,
            "still": 1 - self.moves,
            "resting": 1 - self.moves,
            "fast": _between(self.speed, 0.9, 1.4),
            "slow": _all(_between(self.speed, 0.12, 0.25), _between(self.speed, 0.9, 0.6)),
            "stops": _all(_between(early_speed, 0.25, 0.5), _between(late_speed / (early_speed + 0.01), 0.6, 0.35)),
            "starts": _all(_between(late_speed, 0.25, 0.5), _between(early_speed / (late_speed + 0.01), 0.6, 0.35)),
            "turns": _between(-(early * late).sum(1), 0.03, 0.2),
            "enters": enters,
            "leaves": leaves,
            "stays": 1 - np.maximum(enters, leaves),
        } | self._relations()

    def _together(self, cast: np.ndarray) -> np.ndarray:
        centre = self.world.centre * self.stretch
        gaps = np.linalg.norm(centre[:, :, None] - centre[:, None, cast], axis=-1) / self.size[:, None]
        gaps = self.world.mean(gaps) + 99 * (np.arange(len(self.size))[:, None] == cast)
        return _between(gaps.min(1, initial=99), 2.5, 1.5)

    def scale(self, cues: Cues) -> np.ndarray | None:
        """What the sentence compares objects by, if it does. The highest wins, and a lead of 1 is plain to see."""
        x, y = (self.place.T - 0.5) / 0.04
        size, speed = np.log(self.size) / 0.12, np.log(self.speed + 0.15) / 0.15
        progress = np.sign(self.velocity[:, 0]) * x
        if event := cues & set(EVENTS):
            moving = (self.speeds > 0.5 * self.speeds.max(0)) & self.world.visible
            moments = {"enters": self.first, "leaves": self.last, "starts": moving.argmax(0)}
            moment = moments.get(min(event), len(moving) - 1 - moving[::-1].argmax(0))
            progress = -self.world.times[moment] / 0.3
        scales = {"left": -x, "right": x, "top": -y, "bottom": y, "centre": 5 - np.hypot(x, y / 2)}
        scales |= {"near": size + y / 3, "far": -size - y / 3, "large": size, "small": -size}
        scales |= {"fastest": speed, "slowest": -speed, "first": progress, "last": -progress}
        asked = [scales[cue] for cue in sorted(cues & scales.keys())]
        return np.sum(asked, axis=0) if asked else None

    def _relations(self) -> dict[str, np.ndarray]:
        own = np.arange(len(self.size))
        right, down = self.offset.T
        touching = _between(self.distance, 1.6, 1.0)
        # Of something that stands, the front is the side towards the camera.
        heading = self.velocity[0] if self.speed[0] > 0.3 else np.array([0, 0.5, 0.5])
        offset = np.column_stack([self.offset, np.log(self.size / self.size[0])])
        ahead = offset @ heading / np.linalg.norm(heading)
        along = _between(np.linalg.norm(self.velocity - self.velocity[0], axis=1) / (self.speed[0] + 0.3), 1, 0.6)
        closing = self.distances[self.first, own] - self.distances[self.last, own]
        return {
            "with": touching,
            "beside": _between(self.distance, 2.6, 1.8),
            "above": _all(touching, _between(-down, -0.1, 0.1)),
            "below": _all(touching, _between(down, -0.1, 0.1)),
            "left_of": _between(-right, 0, 0.4),
            "right_of": _between(right, 0, 0.4),
            "follows": _all(along, _between(-ahead, 0, 0.3)),
            "precedes": _all(along, _between(ahead, 0, 0.3)),
            "toward": _all(
                self.moves, _between(closing, 0.2, 0.8), _between(-(self.velocity[:, :2] * self.offset).sum(1), 0, 0.2)
            ),
            "away": _all(
                self.moves, _between(-closing, 0.2, 0.8), _between((self.velocity[:, :2] * self.offset).sum(1), 0, 0.2)
            ),
        }
