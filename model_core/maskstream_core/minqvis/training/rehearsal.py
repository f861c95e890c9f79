"""Running the tracker on staged footage, and noting each question that it asks with the true answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch

from maskstream_core.engine.tracking.keyframe import Keyframe
from maskstream_core.engine.tracking.linking import pieces_of
from maskstream_core.engine.tracking.track import detections_of
from maskstream_core.geometry import overlaps
from maskstream_core.minqvis.association import Forecast, Pairs
from maskstream_core.minqvis.belief import evidence
from maskstream_core.minqvis.gate import Detections, candidates
from maskstream_core.minqvis.hindsight import are_solid, chained
from maskstream_core.minqvis.joints import Joints, Pieces
from maskstream_core.minqvis.pieces import Cutting, Piece
from maskstream_core.minqvis.scorers import Scorer
from maskstream_core.minqvis.tracker import Roster, Tracker
from maskstream_core.minqvis.tracks import Track
from maskstream_core.minqvis.training.footage import Footage
from maskstream_core.minqvis.training.networks import Cases, Choices
from maskstream_core.minqvis.training.owners import NOBODY, Owners, owners
from maskstream_core.minqvis.training.varying import varied, wanted_in
from maskstream_core.minqvis.training.world import log_uniform
from maskstream_core.types import TrackKey

_FORGETFUL = 0.12
_MODEL_CHANGES = 0.01
_FADING = 0.8
"""A track is of the object that its detections have shown most, the latest counting most."""


def _cases(rows: np.ndarray, truths: np.ndarray) -> Cases:
    known = ~np.isnan(truths)
    return Cases(torch.from_numpy(rows[known]).float(), torch.from_numpy(truths[known]).float())


def gate_cases(footage: Footage, labels: Sequence[str], random: np.random.Generator) -> Iterator[Cases]:
    wanted = wanted_in(footage, labels, random)
    for sample, truth in zip(footage.samples, footage.truths, strict=True):
        found, rows = candidates(sample.queries, wanted)
        yield _cases(rows, owners(found, footage, truth, labels).are_real())


class Notes(NamedTuple):
    match: list[Choices]
    belief: list[Cases]
    cut: list["Cut"]


@dataclass(frozen=True)
class _Noting(Tracker):
    is_told: bool
    """Whether it acts on the true answers, having no scorers yet."""
    notes: Notes = field(default_factory=lambda: Notes([], [], []))
    shown: dict[int, tuple[int, bool, bool]] = field(default_factory=dict)
    """`Owners` for each of this keyframe's queries."""
    histories: dict[TrackKey, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    def _owners(self, found: Detections) -> Owners:
        return Owners(*map(np.array, zip(*(self.shown[own] for own in found.queries.tolist()), strict=True)))

    def _odds(self, compared: Pairs, found: Detections, forecast: Forecast) -> np.ndarray:
        objects, fits, unknown = self._owners(found)
        theirs = np.array([self.histories[own.key].most_common(1)[0][0] for own in forecast.tracks])
        is_known = np.array([bool(own.id) for own in forecast.tracks])
        same, overlap = objects[:, None] == theirs, overlaps(found.boxes, forecast.boxes[1])
        right = same & fits[:, None]
        right &= is_known | ~(right & is_known).any(1, keepdims=True)
        # The labels cannot say whether a query and a track are on the same nothing, unless they coincide.
        is_vague = (theirs == NOBODY) | (unknown & (objects == NOBODY))[:, None]
        truths = np.where(is_vague, np.where(same & (overlap > 0.7), 2, overlap > 0.2), np.where(right, 2, same)) / 2
        sides = torch.from_numpy(np.argwhere(compared.possible))
        if len(sides):
            own = torch.from_numpy(truths[compared.possible]).float()
            self.notes.match.append(Choices(torch.from_numpy(compared.rows).half(), own, sides))
        if self.is_told:
            return (np.where(truths == 1, 4, np.where(truths > 0, -2, -9)) + 4 * overlap)[compared.possible]
        return super()._odds(compared, found, forecast)

    def _beliefs(self, tracks: Sequence[Track], found: Detections) -> np.ndarray:
        shown = self._owners(found)
        for track, own in zip(tracks, shown.objects.tolist(), strict=True):
            history = self.histories[track.key]
            self.histories[track.key] = Counter({key: _FADING * weight for key, weight in history.items()})
            self.histories[track.key][own] += 1
        self.notes.belief.append(_cases(evidence(tracks, found), shown.are_real()))
        return np.array([own.habits.odds for own in tracks]) if self.is_told else super()._beliefs(tracks, found)


class Cut(NamedTuple):
    """A scene's tracks in pieces."""

    pieces: Pieces
    objects: np.ndarray
    """(R,) which each box shows."""


def rehearse(tracker: Tracker, footage: Footage, random: np.random.Generator, *, is_told: bool) -> Notes:
    # Some trackers forget early, so that hindsight learns to join what was never compared.
    settings = (
        replace(tracker.settings, patience=log_uniform(random, 0.1, 2))
        if random.random() < _FORGETFUL
        else tracker.settings
    )
    noting, roster = _Noting(tracker.labels, settings, tracker.scorers, is_told), Roster()
    cutting, ended, keyframes, objects = Cutting(), list[Piece](), [], []
    for number, (time, found, shown, movement) in enumerate(varied(tracker, footage, random)):
        noting.shown.update(zip(found.queries.tolist(), zip(*shown, strict=True), strict=True))
        if random.random() < _MODEL_CHANGES:
            roster = roster.without_memories()
        roster, seen = noting.update(roster, found, time, movement)
        cutting, closed = cutting.after(seen, found)
        ended += closed
        keyframes.append(
            Keyframe(
                number, time, footage.aspect, movement.camera if movement else None, detections_of(seen, found, cutting)
            )
        )
        objects += [(cutting.open[own.key].key, number, shown.objects[query]) for own, query in seen]
    if objects:
        pieces = pieces_of(keyframes, [*ended, *cutting.open.values()])
        noting.notes.cut.append(Cut(pieces, np.array(sorted(objects))[:, 2]))
    return noting.notes


def joint_choices(cut: Cut, scorer: Scorer | None, longest_gap: float) -> list[Choices]:
    """Each round's. With no scorer, the true answers are acted on, a few at a time."""
    notes, is_solid = list[Choices](), are_solid(cut.pieces)
    if not is_solid.any():
        return notes
    pieces, objects = cut.pieces.only(is_solid), cut.objects[is_solid[cut.pieces.piece]]

    def judge(possible: Joints, chains: np.ndarray) -> np.ndarray:
        counts = np.zeros((chains.max() + 1, objects.max() + 2))
        np.add.at(counts, (chains[pieces.piece], objects), 1)
        theirs, begun = counts.argmax(1), np.full(len(counts), np.inf)
        np.minimum.at(begun, chains[pieces.piece], pieces.times)
        is_vague = theirs[[possible.ends, possible.starts]] == counts.shape[1] - 1
        same = theirs[possible.ends] == theirs[possible.starts]
        soonest = np.full(len(counts), np.inf)
        np.minimum.at(soonest, possible.ends[same], begun[possible.starts[same]])
        truths = np.where(same & ~is_vague[0] & (begun[possible.starts] == soonest[possible.ends]), 1, same / 2)
        sides = torch.from_numpy(np.column_stack(possible[:2]))
        notes.append(Choices(torch.from_numpy(possible.rows).half(), torch.from_numpy(truths).float(), sides))
        return scorer(possible.rows) if scorer else np.where(truths == 1, 3 - possible.ends % 4, -9)

    chained(pieces, pieces.column("key"), judge, longest_gap)
    return notes
