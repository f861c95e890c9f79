"""Births, updates and deaths of tracks, one keyframe at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.special import logit

from maskstream_core.geometry import moved
from maskstream_core.minqvis import course
from maskstream_core.minqvis.association import Forecast, Pairs, affinities, assign, pairs
from maskstream_core.minqvis.belief import evidence
from maskstream_core.minqvis.gate import Detections
from maskstream_core.minqvis.learning import learned
from maskstream_core.minqvis.memory import affinity, similarities
from maskstream_core.minqvis.scorers import Scorers
from maskstream_core.minqvis.settings import AWAY_SECONDS, TrackerSettings
from maskstream_core.minqvis.tracks import Track
from maskstream_core.types import NO_ID, ObjectId, TrackKey

_UNCONFIRMED_PATIENCE = 0.5


class Roster(msgspec.Struct, frozen=True):
    """All that the tracker remembers."""

    tracks: tuple[Track, ...] = ()
    time: float = 0.0
    next_key: int = 1
    next_id: int = 1

    def reserving(self, count: int) -> "Roster":
        """Set the next ids aside, for objects that are not tracks."""
        return replace(self, next_id=self.next_id + count)

    def without_memories(self) -> "Roster":
        return replace(self, tracks=tuple(replace(own, memory=None) for own in self.tracks))


@dataclass(frozen=True)
class Movement:
    """How the picture has moved since the last keyframe."""

    camera: np.ndarray
    """(2, 3) affine map of the background, in fractions of the frame."""
    flowed: Callable[[np.ndarray], np.ndarray]
    """Takes a box on the last keyframe to where its pixels are now."""


@dataclass(frozen=True)
class Tracker:
    labels: Sequence[str]
    settings: TrackerSettings
    scorers: Scorers

    def update(
        self, roster: Roster, found: Detections, time: float, movement: Movement | None
    ) -> tuple[Roster, list[tuple[Track, int]]]:
        """Returns the new roster, and the tracks seen now, each with its detection. No `movement` means a scene cut."""
        forecast = self._forecast(roster, time, movement)
        matches, signs = self._matches(found, forecast)
        tracks = [
            replace(own, box=None if own.box is None else box, drifted=drifted, course=path, misses=own.misses + 1)
            for own, box, drifted, path in zip(
                forecast.tracks, forecast.boxes[0], forecast.boxes[1], forecast.courses, strict=True
            )
        ]
        missed = [own for number, own in enumerate(tracks) if number not in matches]
        missed = sorted(missed, key=lambda own: (not own.id, -own.seen))[: self.settings.hidden_limit]

        keys, ids = count(roster.next_key), count(roster.next_id)
        order = sorted(matches, key=lambda number: (not tracks[number].id, tracks[number].id, tracks[number].key))
        new = sorted(set(np.flatnonzero(found.passed).tolist()) - set(matches.values()))
        queries = [*map(matches.__getitem__, order), *new]
        seen = [tracks[number] for number in order]
        seen += [Track(TrackKey(next(keys)), NO_ID, {}, None, None, np.zeros((2, 5, 4)), time, time) for _ in new]
        if seen:
            own_signs = np.vstack([signs[:, queries[: len(order)], order].T, np.zeros((len(new), 3))])
            seen = learned(seen, found, queries, own_signs, time, self.settings, self.labels)
            beliefs = self._beliefs(seen, found.where(np.array(queries))).tolist()
            seen = [replace(own, belief=belief) for own, belief in zip(seen, beliefs, strict=True)]
        # A shot's first keyframe has no past to wait for, and a still must get the answer that it gets as a file.
        sure, faded = logit([self.settings.confirmed if movement else self.settings.kept, self.settings.faded])
        seen = [replace(own, id=ObjectId(next(ids))) if not own.id and own.belief > sure else own for own in seen]
        reported = [(own, query) for own, query in zip(seen, queries, strict=True) if own.belief > faded]
        return Roster((*seen, *missed), time, next(keys), next(ids)), reported

    def _forecast(self, roster: Roster, time: float, movement: Movement | None) -> Forecast:
        tracks = [own for own in roster.tracks if self._remembered(own, roster.time)]
        if movement is None:
            tracks, movement = [replace(own, box=None) for own in tracks if own.id], Movement(np.eye(2, 3), np.copy)
        elapsed = max(time - roster.time, 0)
        courses = course.advanced(np.reshape([own.course for own in tracks], (-1, 2, 5, 4)), elapsed, movement.camera)
        boxes = np.zeros((4, len(tracks), 4))
        boxes[2:] = course.boxes_on(courses).swapaxes(0, 1)
        for number, own in enumerate(tracks):
            if own.box is not None:
                boxes[0, number] = moved(own.box, movement.camera)
                boxes[1, number] = movement.flowed(own.box if own.drifted is None else own.drifted)
        votes = np.reshape(
            [[own.votes.get(label, 0.0) for label in self.labels] for own in tracks], (-1, len(self.labels))
        )
        classes = votes / votes.sum(1, keepdims=True).clip(1e-9)
        swing = float(np.abs((movement.camera - np.eye(2, 3)) @ [0.5, 0.5, 1]).max())
        return Forecast(tracks, classes, courses, boxes, time, elapsed, swing)

    def _remembered(self, track: Track, time: float) -> bool:
        patience = self.settings.patience if track.id else _UNCONFIRMED_PATIENCE
        return time - track.seen <= patience and not (time - track.seen > AWAY_SECONDS and track.has_left)

    def _matches(self, found: Detections, forecast: Forecast) -> tuple[dict[int, int], np.ndarray]:
        """{track: query}, and (3, queries, tracks): each pair's affinity, and its two likenesses."""
        settings, shape = self.settings, (len(found.scores), len(forecast.tracks))
        if not all(shape):
            return {}, np.zeros((3, *shape))
        if not settings.beyond_paper:
            weights = affinity(
                similarities(found.embeddings, [own.memory for own in forecast.tracks], settings), settings
            )
            return assign(weights - settings.delta), np.zeros((3, *shape))
        compared = pairs(found, forecast, settings)
        odds = np.full(shape, -np.inf)
        odds[compared.possible] = self._odds(compared, found, forecast)
        # One that has gone gets only what nobody in view wants.
        odds[:, compared.is_gone] = np.minimum(odds, odds / 40)[:, compared.is_gone]
        weights = affinities(odds)
        return assign(odds - logit(settings.delta)), np.array([weights, *compared.likeness])

    def _odds(self, compared: Pairs, found: Detections, forecast: Forecast) -> np.ndarray:
        return self.scorers.match(compared.rows)

    def _beliefs(self, tracks: Sequence[Track], found: Detections) -> np.ndarray:
        if not self.settings.beyond_paper:
            return np.full(len(tracks), np.inf)
        return self.scorers.belief(evidence(tracks, found))
