"""In a file, a track is cut at each match that is in doubt. Hindsight joins the pieces, perhaps in another way."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from maskstream_core.minqvis.gate import Detections
from maskstream_core.minqvis.tracks import Track
from maskstream_core.types import TrackKey

SURE = 0.9
"""A piece goes on only by a match of this affinity."""


class Piece(msgspec.Struct, frozen=True, tag=True):
    """All but its boxes."""

    key: TrackKey
    track: TrackKey
    """The one that it was cut from."""
    affinity: float
    """Of the match with which it begins."""
    looks: np.ndarray
    clarity: float = 0.0
    """The weighted mean of its embeddings, and the sum of the weights."""
    count: int = 0
    belief: float = 0.0
    """The mean probability that it is on an object of its own."""


class Cutting(msgspec.Struct, frozen=True):
    open: dict[TrackKey, Piece] = {}
    """By track, for those that were reported on the last keyframe."""
    next_key: int = 1

    def after(self, seen: Sequence[tuple[Track, int]], found: Detections) -> tuple["Cutting", list[Piece]]:
        """Also returns the pieces that have ended."""
        pieces, next_key = {}, self.next_key
        for track, query in seen:
            embedding, own = found.embeddings[query], self.open.get(track.key)
            if own is None or track.affinity < SURE or own.looks.shape != embedding.shape:
                own, next_key = Piece(TrackKey(next_key), track.key, track.affinity, embedding), next_key + 1
            clarity, count = own.clarity + track.clarity + 1e-3, own.count + 1
            looks = own.looks + (embedding - own.looks) * (1 - own.clarity / clarity)
            belief = own.belief + (float(expit(track.belief)) - own.belief) / count
            pieces[track.key] = replace(
                own, looks=looks.astype(np.float16), clarity=clarity, count=count, belief=belief
            )
        going_on = {own.key for own in pieces.values()}
        return Cutting(pieces, next_key), [own for own in self.open.values() if own.key not in going_on]
