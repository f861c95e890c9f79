"""The small learned networks that turn the tracker's measurements into log-odds."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from maskstream_core.weights import SHIPPED, load_arrays

SCORERS_FILE = "tracker.safetensors"
Scorer = Callable[[np.ndarray], np.ndarray]
"""From (N, features) to (N,) log-odds."""


class Scorers(NamedTuple):
    gate: Scorer
    """That a query is an object, and the best query for it."""
    match: Scorer
    """That a query is a track's object, against its being another's and the track's going unseen."""
    belief: Scorer
    """That a track is on an object, and is the senior track for it."""
    joint: Scorer
    """In a file: that one chain of pieces goes on as another."""


class Perceptron:
    """It runs in NumPy, so that tracking needs no torch. `training/networks.py` has its twin."""

    def __init__(self, arrays: Mapping[str, np.ndarray], name: str) -> None:
        self._low, self._high = arrays[f"{name}.low"], arrays[f"{name}.high"]
        self._mean, self._spread = arrays[f"{name}.mean"], arrays[f"{name}.spread"]
        self._layers = [(arrays[f"{name}.layers.{n}.weight"].T, arrays[f"{name}.layers.{n}.bias"]) for n in range(3)]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        # A value beyond all that it learned from counts as the most that it has seen.
        rows = (rows.astype(np.float32).clip(self._low, self._high) - self._mean) / self._spread
        for weight, bias in self._layers[:-1]:
            rows = np.maximum(rows @ weight + bias, 0)
        return (rows @ self._layers[-1][0] + self._layers[-1][1])[:, 0].astype(float)


def scorers_of(arrays: Mapping[str, np.ndarray]) -> Scorers:
    return Scorers(*(Perceptron(arrays, name) for name in Scorers._fields))


def load_scorers(path: Path) -> Scorers:
    return scorers_of(load_arrays(path, "tracker")[0])


@cache
def shipped_scorers() -> Scorers:
    return load_scorers(SHIPPED / SCORERS_FILE)
