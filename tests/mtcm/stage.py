"""Tracks written by hand, and MTCM without pictures."""

from dataclasses import dataclass, replace

import numpy as np

from maskstream_core.grounding.vocabulary import Vocabulary
from maskstream_core.mtcm.agreement import Matcher
from maskstream_core.mtcm.model import MTCM
from maskstream_core.mtcm.selector import MtcmSelector
from maskstream_core.table import TrackTable


def selector_for(appearance, language, weights):
    """Every crop fits every phrase as well as a usual one fits its class's name."""
    common = np.zeros((2, appearance.width), np.float32)
    return MtcmSelector(
        MTCM.load(weights), language, Matcher(Vocabulary([], common, common, common, common), appearance)
    )


class Plain:
    width = 1

    def embed_texts(self, texts):
        return np.full((len(texts), 1), 0.07, np.float32)


@dataclass
class Actor:
    kind: str
    path: list
    """(time, x, y) points of its centre. It is in view from the first to the last."""
    size: tuple = (0.07, 0.3)


def staged(*actors, seconds=4.0, pan=0.0):
    """`pan` is how fast the background slides to the right, in frames a second. Paths are over the background."""
    times = np.arange(0, seconds + 1e-6, 0.25)
    scores, boxes = np.zeros((len(times), len(actors)), np.float32), np.zeros((len(times), len(actors), 4), np.float32)
    for column, actor in enumerate(actors):
        moments, xs, ys = zip(*actor.path, strict=True)
        seen = (times >= moments[0]) & (times <= moments[-1])
        centre = np.column_stack([np.interp(times, moments, xs) + pan * times, np.interp(times, moments, ys)])[seen]
        scores[seen, column] = 0.98
        boxes[seen, column] = np.hstack([centre - np.divide(actor.size, 2), centre + np.divide(actor.size, 2)]).clip(
            0, 1
        )
    camera = np.tile(np.array([[1, 0, pan / 4], [0, 1, 0]], np.float32), (len(times), 1, 1))
    return replace(
        TrackTable.from_dense(times, camera, 16 / 9, scores, boxes),
        labels=tuple(actor.kind for actor in actors),
        embeddings=np.ones((len(actors), 1), np.float32),
    )


def in_turn(event, seed):
    """Two or three of a kind that stop, start, enter or leave in the order of their ids, and one that only passes."""
    random = np.random.default_rng(seed)
    count, seconds = random.integers(2, 4), random.uniform(5, 6)
    kind, size = [("car", (0.14, 0.14)), ("person", (0.07, 0.25)), ("dog", (0.12, 0.14))][seed % 3]
    paths = []
    for moment in np.linspace(1.3, seconds - 1.5, count) + random.uniform(-0.2, 0.2, count):
        speed, x = random.uniform(0.11, 0.15), random.uniform(0.12, 0.2)
        before, after = speed * moment, speed * (seconds - moment)
        courses = {
            "stop": [(0, x), (moment, x + before), (seconds, x + before)],
            "start moving": [(0, x), (moment, x), (seconds, x + after)],
            "enter": [(moment, 0), (seconds, after)],
            "leave": [(0, 1 - before), (moment, 1)],
        }
        paths.append(courses[event])
    paths.append([(0, 0.15), (seconds, 0.8)])
    lanes, mirrored = random.permutation(np.linspace(0.25, 0.8, count + 1)), random.random(count + 1) < 0.5
    actors = [
        Actor(kind, [(time, 1 - x if mirror else x, y) for time, x in path], size)
        for path, y, mirror in zip(paths, lanes, mirrored, strict=True)
    ]
    return staged(*actors, seconds=seconds)
