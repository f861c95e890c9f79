"""The cases for each stage of training. They are made when it begins, from weights that no later stage changes.

In the first round the tracker is told the answers. In each later one it uses the last round's scorers, and so learns
to recover from its own mistakes.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import numpy as np
from rich.console import Console
from rich.progress import track

from maskstream_core.engine.tracking.settings import LINK_GAP
from maskstream_core.minqvis.head import TrackingHead
from maskstream_core.minqvis.scorers import Perceptron, Scorers
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.minqvis.tracker import Tracker
from maskstream_core.minqvis.training import looks, rehearsal
from maskstream_core.minqvis.training.footage import Footage
from maskstream_core.minqvis.training.networks import Cases, Choices, Network

_SHAPES = {"gate": (18, 32), "match": (72, 96), "belief": (13, 32), "joint": (55, 64)}
"""Each scorer's features and hidden units."""
_PASSES = (0.2, 0.5, 2)
"""How often each round goes through the scenes."""


class Lessons:
    def __init__(self, labels: Sequence[str], scenes: list[Footage], head: TrackingHead, seed: int) -> None:
        self._labels, self._seed, self._rehearsed = labels, seed, cache(self._rehearse)
        self._scenes = cache(lambda: [own._replace(samples=looks.through(head, own.samples)) for own in scenes])
        self.cases: dict[str, Callable[[], Sequence[Cases | Choices]]] = {"gate": self._gate}
        """By the name of a network, in the order of training. A draft has its round after its name."""
        for number in range(len(_PASSES)):
            self.cases |= {_name(own, number): partial(self._noted, own, number) for own in ("match", "belief")}
        self.cases |= {"joint 0": partial(self._joints, None), "joint": partial(self._joints, "joint 0")}
        self.networks = {name: Network(*_SHAPES[name.split()[0]]) for name in self.cases}

    def _gate(self) -> list[Cases]:
        each = (rehearsal.gate_cases(own, self._labels, self._random(-1, n)) for n, own in enumerate(self._scenes()))
        return [case for own in each for case in own]

    def _noted(self, kind: str, number: int) -> list[Cases | Choices]:
        return getattr(self._rehearsed(number), kind)

    def _joints(self, draft: str | None) -> list[Choices]:
        scorer, cuts = self._scorer(draft) if draft else None, self._rehearsed(len(_PASSES) - 1).cut
        return [own for cut in cuts[:: 1 if draft else 3] for own in rehearsal.joint_choices(cut, scorer, LINK_GAP)]

    def _rehearse(self, number: int) -> rehearsal.Notes:
        names, scenes = (
            ("gate", _name("match", max(number - 1, 0)), _name("belief", max(number - 1, 0)), "joint"),
            self._scenes(),
        )
        tracker = Tracker(self._labels, TrackerSettings(), Scorers(*map(self._scorer, names)))
        jobs = [
            partial(rehearsal.rehearse, tracker, scenes[int(place)], self._random(number, n), is_told=not number)
            for n, place in enumerate(np.arange(0, len(scenes), 1 / _PASSES[number]))
        ]
        each = _done(jobs)
        return rehearsal.Notes(*([case for own in kind for case in own] for kind in zip(*each, strict=True)))

    def _scorer(self, name: str) -> Perceptron:
        weights = self.networks[name].state_dict(prefix=f"{name}.")
        return Perceptron({key: own.cpu().numpy().copy() for key, own in weights.items()}, name)

    def _random(self, purpose: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, number, 2 + purpose])


def _name(kind: str, number: int) -> str:
    return kind if number == len(_PASSES) - 1 else f"{kind} {number}"


def _done[Item](jobs: Sequence[Callable[[], Item]]) -> list[Item]:
    return [own() for own in shown(jobs, "Tracking the scenes")]


def shown[Item](items: Sequence[Item], title: str) -> Iterable[Item]:
    return track(items, title, console=Console(stderr=True))
