"""Births, updates and deaths of tracks, one keyframe at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from msgspec.structs import replace

from maskstream_core.geometry import overlaps
from maskstream_core.minqvis.association import Track, associate
from maskstream_core.minqvis.gate import Detections
from maskstream_core.minqvis.memory import DualMemory
from maskstream_core.minqvis.settings import TrackerSettings


class Roster(msgspec.Struct, frozen=True):
    """All that the tracker remembers."""

    tracks: tuple[Track, ...] = ()
    time: float = 0.0
    next_serial: int = 1
    next_id: int = 1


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
        elapsed = time - roster.time
        tracks = [track for track in roster.tracks if self._remembered(track, roster.time)]
        if movement is None:
            tracks = [replace(track, box=None) for track in tracks if track.id]
        expected = _expect(tracks, elapsed, movement)
        matches = associate(found, tracks, expected, self._classes(tracks), time, self.settings)

        crowded = (overlaps(found.boxes, found.boxes[found.passed]) > 0.4).sum(1) > 1
        seen, missed = [], []
        for number, track in enumerate(tracks):
            if number in matches:
                query = matches[number]
                track = _moved(track, found.boxes[query], expected[0, number], time)
                seen.append((self._learned(track, found, query, crowded[query]), query))
            else:
                box = None if track.box is None else expected[0, number]
                missed.append(replace(track, box=box, misses=track.misses + 1))
        serial, next_id = roster.next_serial, roster.next_id
        for query in sorted(set(np.flatnonzero(found.passed).tolist()) - set(matches.values())):
            newborn = Track(serial, 0, 0.0, {}, None, found.boxes[query], np.zeros(2), time)
            seen.append((self._learned(newborn, found, query, crowded=False), query))
            serial += 1
        for number, (track, query) in enumerate(seen):
            if not track.id and track.evidence > self.settings.certainty:
                seen[number], next_id = (replace(track, id=next_id), query), next_id + 1
        missed = sorted(missed, key=lambda track: (not track.id, -track.seen))[: self.settings.hidden_limit]
        return Roster((*(track for track, _ in seen), *missed), time, serial, next_id), seen

    def _remembered(self, track: Track, time: float) -> bool:
        return time - track.seen <= self.settings.patience if track.id else track.misses < 2

    def _classes(self, tracks: Sequence[Track]) -> np.ndarray:
        votes = np.array([[track.votes.get(label, 0.0) for label in self.labels] for track in tracks])
        votes = votes.reshape(len(tracks), len(self.labels)) + 1e-6
        return votes / votes.sum(1, keepdims=True)

    def _learned(self, track: Track, found: Detections, query: int, crowded: bool) -> Track:
        """Doubtful queries teach a track nothing, and one that overlaps another would teach it the other's looks."""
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
        return replace(track, votes=votes, memory=memory, evidence=track.evidence + score - 0.45)


def _expect(tracks: Sequence[Track], elapsed: float, movement: Movement | None) -> np.ndarray:
    """The motion prior, (2, tracks, 4): each box by the camera's movement and its own velocity, and by flow."""
    expected = np.zeros((2, len(tracks), 4))
    for number, track in enumerate(tracks):
        if track.box is None or movement is None:
            continue
        still = (track.box.reshape(2, 2) @ movement.camera[:, :2].T + movement.camera[:, 2]).ravel()
        # A long-hidden object is as likely to have stopped as to have gone on.
        pace = np.exp(-track.misses * elapsed / 2)
        expected[:, number] = still + np.tile(track.velocity * elapsed * pace, 2)
        if not track.misses:
            expected[1, number] = movement.flowed(track.box)
    return expected


def _moved(track: Track, box: np.ndarray, expected: np.ndarray, time: float) -> Track:
    velocity = np.zeros(2)
    if track.box is not None and time > track.seen:
        surprise = (box - expected).reshape(2, 2)
        # When something covers one side of an object, only that edge jumps. The other one tells the truth.
        shift = np.median([*surprise, np.zeros(2)], 0) if track.velocity.any() else surprise.mean(0)
        gain = 1 - np.exp((track.seen - time) / 0.5) if track.velocity.any() else min(1, (time - track.seen) / 0.2)
        velocity = track.velocity + gain * shift / (time - track.seen)
    return replace(track, box=box, velocity=velocity, seen=time, misses=0)
