"""The track table: what is known of N tracks on T keyframes, and all that a sentence is judged by."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from maskstream_core.geometry import prominence


@dataclass(frozen=True)
class TrackTable:
    """It is sparse: R rows, one for each detection, ordered by track and then by time."""

    ids: np.ndarray
    """(N,)"""
    labels: tuple[str, ...]
    """(N,) class names."""
    embeddings: np.ndarray
    """(N, D) unit vectors: the mean appearance of a few crops of each track. Zero where no crop was embedded."""

    frames: np.ndarray
    """(T,) the keyframes' indexes in the video."""
    times: np.ndarray
    """(T,) seconds, unevenly spaced."""
    camera: np.ndarray
    """(T, 2, 3): the affine map, in fractions of the frame, that takes the background from keyframe t - 1 to t."""
    cuts: np.ndarray
    """(T,) whether a keyframe begins a shot."""
    aspect: float
    """The frame's width over its height."""

    track: np.ndarray
    """(R,) each row's place among the N tracks."""
    keyframe: np.ndarray
    """(R,) its place among the T keyframes."""
    scores: np.ndarray
    """(R,)"""
    boxes: np.ndarray
    """(R, 4): x0, y0, x1, y1 as fractions of the frame."""

    crops: dict[int, dict[int, np.ndarray]] = field(default_factory=dict)
    """By id and then by frame: the embeddings whose mean a track has, where they are known."""
    rivals: dict[int, str] = field(default_factory=dict)
    """By id: a second class, where the detector is torn between two."""

    @classmethod
    def from_dense(
        cls, times: np.ndarray, camera: np.ndarray, aspect: float, scores: np.ndarray, boxes: np.ndarray
    ) -> "TrackTable":
        """One shot of nameless tracks, from (T, N) scores, 0 where a track is not seen, and (T, N, 4) boxes."""
        (length, count), (track, keyframe) = scores.shape, np.nonzero(scores.T > 0)
        return cls(
            ids=np.arange(1, count + 1),
            labels=("",) * count,
            embeddings=np.zeros((count, 0), np.float32),
            frames=np.arange(length),
            times=times,
            camera=camera,
            cuts=np.zeros(length, bool),
            aspect=aspect,
            track=track,
            keyframe=keyframe,
            scores=scores[keyframe, track],
            boxes=boxes[keyframe, track],
        )

    def dense(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores and boxes that `from_dense` takes. For short clips only."""
        scores = np.zeros((len(self.times), len(self.ids)), np.float32)
        boxes = np.zeros((*scores.shape, 4), np.float32)
        scores[self.keyframe, self.track], boxes[self.keyframe, self.track] = self.scores, self.boxes
        return scores, boxes

    @property
    def counts(self) -> np.ndarray:
        """(N,) on how many keyframes each track is seen."""
        return np.bincount(self.track, minlength=len(self.ids))

    @property
    def first_rows(self) -> np.ndarray:
        """(N,) meaningful for the tracks that are seen."""
        return np.searchsorted(self.track, np.arange(len(self.ids)))

    @property
    def last_rows(self) -> np.ndarray:
        return self.first_rows + self.counts - 1

    @property
    def newest_rows(self) -> np.ndarray:
        """The rows of the last keyframe."""
        return np.flatnonzero(self.keyframe == len(self.times) - 1)

    @property
    def prominence(self) -> np.ndarray:
        """(R,)"""
        return prominence(self.boxes, self.scores)

    @property
    def shots(self) -> list[range]:
        """The keyframes of each."""
        return [range(*ends) for ends in pairwise(np.unique([0, *np.flatnonzero(self.cuts), len(self.times)]))]

    def boxes_near(self, keyframe: int, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """The tracks that are seen within that time of a keyframe, by their places, and the nearest box of each."""
        apart = np.abs(self.times[self.keyframe] - self.times[keyframe])
        rows = np.flatnonzero(apart <= seconds)
        rows = rows[np.argsort(apart[rows], kind="stable")]
        places, nearest = np.unique(self.track[rows], return_index=True)
        return places, self.boxes[rows[nearest]]

    def only(self, kept: np.ndarray) -> "TrackTable":
        """The tracks that an (N,) boolean mask keeps."""
        table = self._with_rows(kept[self.track])
        labels = tuple(label for label, keep in zip(self.labels, kept, strict=True) if keep)
        places = np.cumsum(kept) - 1
        return replace(
            table, ids=self.ids[kept], labels=labels, embeddings=self.embeddings[kept], track=places[table.track]
        )

    def favouring(self, classes: Collection[str]) -> "TrackTable":
        """Each track that may as well be of one of these classes is called so."""
        rivals = {id: own for id, own in self.rivals.items() if own in classes}
        pairs = zip(self.ids.tolist(), self.labels, strict=True)
        return replace(self, labels=tuple(own if own in classes else rivals.get(id, own) for id, own in pairs))

    def during(self, start: int, stop: int) -> "TrackTable":
        """A range of keyframes, with all N tracks."""
        table = self._with_rows((self.keyframe >= start) & (self.keyframe < stop))
        columns = {name: getattr(self, name)[start:stop] for name in ("frames", "times", "camera", "cuts")}
        return replace(table, keyframe=table.keyframe - start, **columns)

    def adding_tracks(self, ids: Sequence[int], labels: Sequence[str], embeddings: np.ndarray) -> "TrackTable":
        ids = [*self.ids.tolist(), *ids]
        embeddings = np.vstack([self.embeddings, embeddings])
        return replace(self, ids=np.array(ids, int), labels=(*self.labels, *labels), embeddings=embeddings)

    def adding_rows(
        self, track: np.ndarray, keyframe: np.ndarray, scores: np.ndarray, boxes: np.ndarray
    ) -> "TrackTable":
        table = replace(
            self,
            track=np.concatenate([self.track, track]),
            keyframe=np.concatenate([self.keyframe, keyframe]),
            scores=np.concatenate([self.scores, scores], dtype=np.float32),
            boxes=np.concatenate([self.boxes, boxes], dtype=np.float32),
        )
        return table._with_rows(np.lexsort((table.keyframe, table.track)))

    def _with_rows(self, rows: np.ndarray) -> "TrackTable":
        return replace(self, **{name: getattr(self, name)[rows] for name in ("track", "keyframe", "scores", "boxes")})
