"""Tracks written by hand, and an appearance model that knows a few words."""

from dataclasses import dataclass

import numpy as np

from maskstream_core.interfaces import Tracks

KINDS = {
    "person": {"person", "people", "man", "woman", "boy", "child", "everyone"},
    **{name: {name, name + "s"} for name in ("car", "dog", "bicycle", "horse", "camel")},
}
COLOURS = ("red", "blue")


class WordAppearance:
    """Its cosines are like SigLIP's: 0.09 for the right noun, 0.01 for a wrong one, 0.02 either way for colour."""

    width = 1 + len(KINDS) + len(COLOURS)

    def meanings(self, texts):
        return np.array([self._meaning(set(text.split())) for text in texts], np.float32)

    def _meaning(self, words):
        # Some common nouns fit every picture fairly well.
        common = 0.07 if words & {"statue", "shadow", "doll"} else 0.01
        kinds = [0.08 * bool(words & names) for names in KINDS.values()]
        colours = [0.02 * ((colour in words) - bool(words & set(COLOURS) - {colour})) for colour in COLOURS]
        return [common, *kinds, *colours]


@dataclass
class Actor:
    kind: str
    path: list
    """(time, x, y) points of its centre. It is in view from the first to the last."""
    size: tuple = (0.07, 0.3)
    colour: str = ""
    label: str = ""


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
    looks = [[1, *(actor.kind == kind for kind in KINDS), *(actor.colour == c for c in COLOURS)] for actor in actors]
    return Tracks(
        ids=np.arange(1, len(actors) + 1),
        labels=tuple(actor.label or actor.kind for actor in actors),
        looks=np.array(looks, np.float32).reshape(len(actors), WordAppearance.width),
        times=times,
        camera=np.tile(np.array([[1, 0, pan / 4], [0, 1, 0]], np.float32), (len(times), 1, 1)),
        scores=scores,
        boxes=boxes,
        aspect=16 / 9,
    )
