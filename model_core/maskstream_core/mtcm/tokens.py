"""MTCM's tokens: what a simulator and real video share. They are measurements; the choice is the module's."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from maskstream_core.mtcm.motion import Motion, squash

STEPS = 6
"""The time steps in a window."""
WINDOW_SECONDS = 6.0
"""The longest stretch of a file that one window covers."""
LIVE_STEP_SECONDS = 0.4
"""The least time between the steps of a live window."""
TOKEN_WIDTH = 135


class Agreement(NamedTuple):
    """How each of N tracks fits a sentence's words. The first five are SigLIP cosines, 0 for a track not looked at."""

    subject: np.ndarray
    """With the subject's noun: "boy"."""
    phrase: np.ndarray
    """With the subject and its details: "boy in a red shirt"."""
    sentence: np.ndarray
    landmark: np.ndarray
    """With the noun of the other thing mentioned: "bicycle"."""
    rival: np.ndarray
    """With the common nouns that fit the track best, whatever the sentence. Cosines mean little without it."""
    subject_class: np.ndarray
    """How like the subject's noun is to a name of the track's class, up to 1."""
    landmark_class: np.ndarray
    unnamed: np.ndarray
    """Whether the track has no class."""
    known: float
    """How like the subject's noun is to a name of any class. If low, the detector cannot have named the subject."""
    anything: float
    """The belief that the subject is a word such as "thing", which fits every track."""


class Tokens:
    """The tokens of one clip for one sentence. Every track must have been seen at least once."""

    def __init__(self, motion: Motion, agreement: Agreement, live: bool) -> None:
        self.motion, self.live, self.agreement = motion, live, agreement
        self.moment, self.history = motion.moment(), motion.history(live)
        self.ends = np.flatnonzero(motion.last == motion.rows)
        self.looked = agreement.rival != 0
        solid = motion.mean(motion.score)[self.ends] ** 2 * (1 - 0.5 ** motion.count[self.ends])
        kind = self._evidence(np.maximum(agreement.subject, agreement.phrase), agreement.subject_class)
        landmark = self._evidence(agreement.landmark, agreement.landmark_class)
        # Rough weights, which only say whom a track is worth comparing with.
        akin = solid * np.maximum(expit(2 * (kind - kind.max()) + 5), agreement.anything)
        sizes = motion.usual_size[self.ends]
        self.stature = np.log(sizes / (sizes * akin / akin.max()).max())
        self.peer = akin * expit(4 * self.stature + 4)
        self.landmark = solid * expit(2 * landmark)
        self.standing = np.column_stack([self._looks(kind, landmark), self._ranks()])

    def windows(self) -> list[np.ndarray]:
        """Cut a file into windows of equal length. Each is the (STEPS, n) rows of its own tracks, -1 where unseen."""
        motion, duration = self.motion, max(self.motion.times[-1], 1e-6)
        steps = STEPS * int(np.ceil(duration / WINDOW_SECONDS))
        position = motion.time / duration * steps
        step = np.minimum(position.astype(int), steps - 1)
        # Of a track's sightings in a step, the one nearest the middle is kept, so that tracks are compared at one time.
        order = np.lexsort((np.abs(position - step - 0.5), motion.track, step))
        order = order[np.unique(step[order] * len(self.ends) + motion.track[order], return_index=True)[1]]
        windows = np.split(order, np.flatnonzero(np.diff(step[order] // STEPS)) + 1)
        return [self._table(rows, step[rows] % STEPS, STEPS) for rows in windows]

    def at(self, keyframes: np.ndarray) -> np.ndarray:
        """The (len(keyframes), n) rows of the tracks seen at those keyframes, which are in order."""
        rows = np.flatnonzero(np.isin(self.motion.keyframe, keyframes))
        return self._table(rows, np.searchsorted(keyframes, self.motion.keyframe[rows]), len(keyframes))

    def tracks_of(self, window: np.ndarray) -> np.ndarray:
        return self.motion.track[window.max(0)]

    def of(self, window: np.ndarray) -> np.ndarray:
        """(steps, n, TOKEN_WIDTH). In a file a token sums up the whole of its track; live, only the past."""
        present, tracks = window >= 0, self.tracks_of(window)
        known = window if self.live else self.motion.last[window]
        standing = np.broadcast_to(self.standing[tracks], (*window.shape, self.standing.shape[1]))
        parts = [self.moment[window], self.history[known], standing, self._neighbours(window, known, tracks)]
        return np.concatenate(parts, -1, dtype=np.float32) * present[..., None]

    def _table(self, rows: np.ndarray, steps: np.ndarray, count: int) -> np.ndarray:
        tracks, columns = np.unique(self.motion.track[rows], return_inverse=True)
        table = np.full((count, len(tracks)), -1)
        table[steps, columns] = rows
        return table

    def _evidence(self, cosine: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        """Above 0 for a track that seems to be of a noun's kind."""
        by_looks = ((cosine - self.agreement.rival + 0.03) / 0.015).clip(-3, 1.5)
        return np.where(self.looked, by_looks, 0) + 12 * (likeness - 0.8).clip(-0.08, 0.2) * ~self.agreement.unnamed

    def _looks(self, kind: np.ndarray, landmark: np.ndarray) -> np.ndarray:
        agreement, looked = self.agreement, self.looked
        cosines = np.column_stack([agreement.subject, agreement.phrase, agreement.sentence])
        margins = cosines - agreement.rival[:, None]
        gains = cosines[:, 1:] - cosines[:, :1]
        compared = np.column_stack([cosines, margins, gains])
        # The best is sought among tracks of the subject's kind: the bicycle fits "a boy on a bicycle" well, too.
        best = (compared - np.where(looked, 0.1 * (1 - self.peer / self.peer.max()) ** 2, 1)[:, None]).max(0)
        others = np.column_stack([agreement.rival - 0.08, (agreement.landmark - agreement.rival + 0.07).clip(0)])
        by_looks = np.column_stack([cosines - 0.05, margins, gains, others, compared - best]) / 0.03
        return np.column_stack(
            [
                by_looks.clip(-5, 5) * looked[:, None],
                looked,
                agreement.unnamed,
                4 * agreement.subject_class - 2,
                4 * agreement.landmark_class - 2,
                4 * (agreement.subject_class - agreement.known),
                2 * expit(30 * (np.column_stack([agreement.subject_class, agreement.landmark_class]) - 0.92)),
                4 * (agreement.subject_class - agreement.subject_class.max()),
                np.column_stack([kind, kind - kind.max(), landmark]) / 2,
                2 * self.peer,
            ]
        )

    def _ranks(self) -> np.ndarray:
        """How much of the whole clip's company comes before and after each track, by several measures."""
        motion, ends = self.motion, self.ends
        born, ended = motion.time[motion.first[ends]], motion.time[ends]
        moving = motion.speed > 0.5 * motion.peak_speed[motion.last]
        moved = expit(8 * (motion.peak_speed[ends] - 0.5))
        events = [
            (born, born > 0.2),
            (ended, ended < motion.times[-1] - 0.2),
            (motion.peak(motion.time * moving)[ends], moved * ~moving[ends]),
            (-motion.peak((motion.times[-1] + 1 - motion.time) * moving)[ends], moved * ~moving[motion.early[ends]]),
        ]
        prominence = np.log(motion.total(motion.size * motion.score)[ends])
        lasting = np.sqrt(motion.count[ends] / motion.count.max())
        measures = [motion.mean(motion.centre[:, 0])[ends], motion.mean_speed[ends], prominence]
        values = np.column_stack([value for value, _ in events] + measures)
        weights = np.column_stack([weight for _, weight in events] + [lasting] * len(measures)) * self.peer[:, None]
        order = values.argsort(0, kind="stable")
        through = np.take_along_axis(np.take_along_axis(weights, order, 0).cumsum(0), order.argsort(0), 0)
        shares = np.column_stack([through - weights, weights.sum(0) - through, weights[:, : len(events)]])
        standing = prominence + np.log(self.peer + 1e-6)
        gaps = np.column_stack([prominence - prominence.max(), standing - standing.max(), self.stature])
        return np.column_stack([squash(shares, 0.4), squash(gaps, 0.4)])

    def _neighbours(self, rows: np.ndarray, known: np.ndarray, tracks: np.ndarray) -> np.ndarray:
        """At each step, each track against the others in view: its peers, and the likeliest landmark."""
        motion = self.motion
        others = (rows >= 0)[:, None, :] & ~np.eye(len(tracks), dtype=bool)
        peers = others * self.peer[tracks]
        centre, box, size = motion.centre[rows], motion.box[rows], motion.usual_size[known]
        velocity = motion.mean_velocity[known]
        # Pairs are (step, track, other). Offsets have the three axes of movement, in the pair's mean size.
        scale = (size[:, :, None] + size[:, None]) / 2
        apart = (centre[:, None] - centre[:, :, None]) * motion.stretch / scale[..., None]
        distance = np.linalg.norm(apart, axis=-1)
        offset = np.concatenate([apart, np.log(size[:, None] / size[:, :, None])[..., None]], -1)
        heading = velocity / (np.linalg.norm(velocity, axis=-1, keepdims=True) + 0.15)
        ahead = (offset * heading[:, :, None]).sum(-1)
        common = np.minimum(box[:, None, :, 2:], box[:, :, None, 2:]) - np.maximum(
            box[:, None, :, :2], box[:, :, None, :2]
        )
        covered = common.clip(0).prod(-1) / motion.size[rows][:, :, None] ** 2

        fit = np.where(self.looked, self.agreement.phrase + self.agreement.sentence, -1)[tracks] + 0 * size
        off_centre = np.linalg.norm(centre - 0.5, axis=-1)
        measures = [centre[..., 0] / 0.015, centre[..., 1] / 0.015, box[..., 3] / 0.015, off_centre / 0.015]
        values = np.stack([*measures, np.log(size) / 0.05, fit / 0.008], -1)
        beyond = expit(np.concatenate([values[:, None] - values[:, :, None], 5 * ahead[..., None]], -1))
        more = np.einsum("sno,snov->snv", peers, beyond)
        company = [(peers * np.exp(-distance / 1.5)).max(-1), (peers * covered).max(-1), (others * covered).max(-1)]
        company.append((peers * covered.transpose(0, 2, 1)).max(-1))

        pull = others * self.landmark[tracks] ** 2 / (1 + distance)
        pairs = [ahead, distance, covered, covered.transpose(0, 2, 1), others * self.landmark[tracks]]
        pairs.append((heading[:, None] * heading[:, :, None]).sum(-1))
        pairs.append(np.linalg.norm(velocity[:, None] - velocity[:, :, None], axis=-1))
        relation = np.concatenate([offset, np.stack(pairs, -1)], -1)
        relation = np.take_along_axis(relation, pull.argmax(-1)[..., None, None], 2)[:, :, 0]
        relation = squash(relation, 0.3) * np.tanh(4 * (others * self.landmark[tracks]).max(-1, keepdims=True))
        ranks = squash(np.concatenate([more, peers.sum(-1, keepdims=True) - more], -1), 0.4)
        return np.concatenate([ranks, 2 * np.stack(company, -1), relation], -1)
