"""Births, updates and deaths of tracks, one keyframe at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.geometry import moved, overlaps
from maskstream_core.minqvis.association import Track, associate
from maskstream_core.minqvis.gate import Detections
from maskstream_core.minqvis.memory import DualMemory
from maskstream_core.minqvis.settings import TrackerSettings
from maskstream_core.types import NO_ID, ObjectId, TrackKey

_COASTING_SECONDS = 2.0


class Roster(msgspec.Struct, frozen=True):
    """All that the tracker remembers."""

    tracks: tuple[Track, ...] = ()
    time: float = 0.0
    next_key: int = 1
    next_id: int = 1

    def reserving(self, count: int) -> "Roster":
        """Set the next ids aside, for objects that are not tracks."""
        return replace(self, next_id=self.next_id + count)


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

    def update(
        self, roster: Roster, found: Detections, time: float, movement: Movement | None
    ) -> tuple[Roster, list[tuple[Track, int]]]:
        """Returns the new roster, and the tracks seen now, each with its detection. No `movement` means a scene cut."""
        tracks = [track for track in roster.tracks if self._remembered(track, roster.time)]
        if movement is None:
            tracks = [replace(track, box=None) for track in tracks if track.id]
        expected = np.array([_expect(track, time, movement) for track in tracks]).reshape(-1, 3, 4).swapaxes(0, 1)
        matches = associate(found, tracks, expected[1:], self._classes(tracks), time, self.settings)

        covered = [n for n, track in enumerate(tracks) if track.id and n not in matches and time - track.seen < 1.5]
        bodies = np.vstack([found.boxes[found.passed], expected[1, covered]])
        crowded = (overlaps(found.boxes, bodies) > 0.2).sum(1) > 1
        seen, missed = [], []
        for number, track in enumerate(tracks):
            if number in matches:
                query = matches[number]
                track = _moved(track, found.boxes[query], expected[0, number], time)
                seen.append((self._learned(track, found, query, crowded[query]), query))
            else:
                box = None if track.box is None else expected[0, number]
                missed.append(replace(track, box=box, misses=track.misses + 1))
        next_key, next_id = roster.next_key, roster.next_id
        for query in sorted(set(np.flatnonzero(found.passed).tolist()) - set(matches.values())):
            newborn = Track(TrackKey(next_key), NO_ID, 0.0, {}, None, found.boxes[query], np.zeros(2), time)
            seen.append((self._learned(newborn, found, query, crowded=False), query))
            next_key += 1
        for number, (track, query) in enumerate(seen):
            if not track.id and track.evidence > self.settings.certainty:
                seen[number], next_id = (replace(track, id=ObjectId(next_id), evidence=0.0), query), next_id + 1
        missed = sorted(missed, key=lambda track: (not track.id, -track.seen))[: self.settings.hidden_limit]
        roster = Roster((*(track for track, _ in seen), *missed), time, next_key, next_id)
        return roster, [(track, query) for track, query in seen if track.evidence > self.settings.faded]

    def _remembered(self, track: Track, time: float) -> bool:
        return time - track.seen <= self.settings.patience if track.id else track.misses < 2

    def _classes(self, tracks: Sequence[Track]) -> np.ndarray:
        votes = np.array([[track.votes.get(label, 0.0) for label in self.labels] for track in tracks])
        votes = votes.reshape(len(tracks), len(self.labels)) + 1e-6
        return votes / votes.sum(1, keepdims=True)

    def _learned(self, track: Track, found: Detections, query: int, crowded: bool) -> Track:
        """Doubtful queries teach a track nothing, and one that overlaps another would teach it the other's looks."""
        margin = float(found.margins[query])
        track = replace(
            track, evidence=0.7 * track.evidence + 0.3 * margin if track.id else max(track.evidence + margin, 0)
        )
        if not found.passed[query]:
            return track
        score, embedding = float(found.scores[query]), found.embeddings[query]
        votes = {label: 0.95 * weight for label, weight in track.votes.items()}
        for number in np.argsort(-found.classes[query], kind="stable")[:3]:
            label = self.labels[number]
            votes[label] = votes.get(label, 0.0) + score * float(found.classes[query, number])
        votes = dict(sorted(votes.items(), key=lambda vote: -vote[1])[:5])
        if track.memory is None:
            memory = DualMemory.of(embedding)
        else:
            memory = (
                track.memory if crowded and self.settings.beyond_paper else track.memory.after(embedding, self.settings)
            )
        return replace(track, votes=votes, memory=memory)


def _expect(track: Track, time: float, movement: Movement | None) -> np.ndarray:
    """The motion prior, (3, 4): its box if it stood still, if it kept going, and by flow."""
    if track.box is None or movement is None:
        return np.zeros((3, 4))
    still = moved(track.box, movement.camera)
    # A long-hidden object is as likely to have stopped as to have gone on.
    going = still + np.tile(track.velocity, 2) * _COASTING_SECONDS * -np.expm1((track.seen - time) / _COASTING_SECONDS)
    return np.array([still, going, still if track.misses else movement.flowed(track.box)])


def _moved(track: Track, box: np.ndarray, still: np.ndarray, time: float) -> Track:
    velocity, elapsed = np.zeros(2), time - track.seen
    if track.box is not None and elapsed > 0:
        surprise = (box - still).reshape(2, 2) / elapsed - track.velocity
        if track.velocity.any():
            # When something covers one side of an object, only that edge jumps. The other one tells the truth.
            velocity = track.velocity - np.expm1(-elapsed / 0.5) * np.median([*surprise, np.zeros(2)], 0)
        else:
            velocity = surprise.mean(0) * min(1, elapsed / 0.2)
    return replace(track, box=box, velocity=velocity, seen=time, misses=0)
